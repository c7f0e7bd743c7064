//! Checks a table's quotes. The CSV reader never fails on them: an open one would swallow the rows that follow.

/// Returns the text without spaces before opening quotes, which the reader would take for unquoted cells, and without
/// comments. Every line keeps its number. The text begins with the header, which is on `first_line`.
pub(crate) fn checked(text: &str, delimiter: char, first_line: u64) -> Result<String, String> {
    let ends_cell = |character: char| character == delimiter || character == '\n' || character == '\r';
    let mut checked = String::with_capacity(text.len());
    let mut rest = text;
    while !rest.is_empty() {
        let trimmed = rest.trim_start_matches(' ');
        if checked.ends_with(['\n', '\r']) && is_comment(trimmed, delimiter) {
            rest = trimmed.trim_start_matches(|character| character != '\n' && character != '\r');
        } else if trimmed.starts_with('"') {
            let after = closing_quote(trimmed).map(|end| trimmed[end + 1..].trim_start_matches(' '));
            let Some(after) = after.filter(|after| after.is_empty() || after.starts_with(ends_cell)) else {
                let line = first_line + checked.matches('\n').count() as u64;
                return Err(format!(
                    "line {line} has a quote that does not close at the end of its cell; close it or remove it"
                ));
            };
            checked.push_str(&trimmed[..trimmed.len() - after.len()]);
            rest = after;
        } else {
            let (cell, after) = rest.split_at(rest.find(ends_cell).unwrap_or(rest.len()));
            checked.push_str(cell);
            rest = after;
        }
        let mut characters = rest.chars();
        checked.extend(characters.next());
        rest = characters.as_str();
    }
    Ok(checked)
}

/// A row may also begin with a number such as `#12`, or with a spreadsheet's error such as `#N/A` or `#REF!`.
fn is_comment(line: &str, delimiter: char) -> bool {
    let Some(rest) = line.strip_prefix('#') else { return false };
    let word = rest.split([delimiter, ' ', '\n', '\r']).next().unwrap_or_default();
    let is_number = !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit());
    !is_number && !["N/A", "REF!", "NAME?", "VALUE!", "DIV/0!", "NUM!", "NULL!"].contains(&word)
}

/// The cell begins with its opening quote. Within it, two quotes stand for one.
fn closing_quote(cell: &str) -> Option<usize> {
    let mut from = 1;
    loop {
        let quote = from + cell[from..].find('"')?;
        if !cell[quote + 1..].starts_with('"') {
            return Some(quote);
        }
        from = quote + 2;
    }
}
