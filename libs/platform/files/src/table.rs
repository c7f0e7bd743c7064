//! Small tables from spreadsheets.

pub use csv::StringRecord as Row;

use crate::quoting;

/// Titles and notes may stand above the header.
const ROWS_BEFORE_HEADER: usize = 20;
const DELIMITERS: [u8; 4] = *b",;\t|";

pub struct Table {
    pub header: Row,
    /// Without empty rows, comments and repeats of the header. Cells are trimmed.
    pub rows: Vec<Row>,
}

impl Table {
    /// The header is the first row that `is_header` accepts, under whichever delimiter makes it accept one. `is_key`
    /// recognises what each row is about, such as an address. It is an error if quotes are broken.
    pub fn find(
        text: &str,
        most_rows: usize,
        is_header: impl Fn(&Row) -> bool,
        is_key: impl Fn(&str) -> bool,
    ) -> Result<Option<Self>, String> {
        for delimiter in DELIMITERS {
            let Some(header) = rows_of(text, delimiter, 1).take(ROWS_BEFORE_HEADER).find(&is_header) else { continue };
            let start = header.position().map_or(0, csv::Position::byte) as usize;
            let table = text[start..].trim_start_matches(['\r', '\n', '\u{feff}']);
            let table = quoting::checked(table, delimiter.into(), line_of(&header))?;

            let mut all_rows = rows_of(&table, delimiter, line_of(&header));
            let header = all_rows.next().unwrap_or(header);
            let is_data = |row: &Row| !is_blank(row) && *row != header;
            let rows: Vec<Row> = all_rows.filter(is_data).take(most_rows).collect();
            for row in std::iter::once(&header).chain(&rows) {
                if row.iter().any(|cell| holds_other_rows(cell, delimiter.into(), &is_key)) {
                    let line = line_of(row);
                    return Err(format!("line {line} has a quote that runs on over other rows; close it or remove it"));
                }
            }
            return Ok(Some(Self { header, rows }));
        }
        Ok(None)
    }
}

fn rows_of(text: &str, delimiter: u8, first_line: u64) -> impl Iterator<Item = Row> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    reader.from_reader(text.as_bytes()).into_records().flatten().map(move |row| placed(row, text, first_line))
}

/// A spreadsheet saves a comment as a quoted cell, with empty ones after it.
fn is_blank(row: &Row) -> bool {
    row.iter().enumerate().all(|(column, cell)| cell.is_empty() || (column == 0 && cell.starts_with('#')))
}

/// Two stray quotes make one well-formed cell of all that lies between them.
fn holds_other_rows(cell: &str, delimiter: char, is_key: impl Fn(&str) -> bool) -> bool {
    let is_row = |line: &str| line.contains(delimiter) && line.split(delimiter).any(|part| is_key(part.trim()));
    cell.contains(['\n', '\r']) && cell.split(['\n', '\r']).any(is_row)
}

/// The reader places a row where the last one ended, which is before any empty lines and the second half of a CRLF.
fn placed(mut row: Row, text: &str, first_line: u64) -> Row {
    if let Some(mut position) = row.position().cloned() {
        let breaks = text.as_bytes()[position.byte() as usize..].iter().take_while(|byte| b"\r\n".contains(byte));
        let empty_lines = breaks.filter(|byte| **byte == b'\n').count() as u64;
        position.set_line(first_line - 1 + position.line() + empty_lines);
        row.set_position(Some(position));
    }
    row
}

/// "IP Address" and "ip_address" are both `ipaddress`.
pub fn heading_key(heading: &str) -> String {
    heading.to_lowercase().replace(|character: char| !character.is_alphanumeric(), "")
}

pub fn line_of(row: &Row) -> u64 {
    row.position().map_or(0, csv::Position::line)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each row as its line's number and its cells.
    fn read(text: &str) -> Result<Vec<String>, String> {
        let is_header = |row: &Row| row.iter().any(|cell| cell == "id");
        let table = Table::find(text, 100, is_header, |cell| cell.parse::<u8>().is_ok())?.unwrap();
        Ok(table.rows.iter().map(|row| format!("{}: {}", line_of(row), Vec::from_iter(row).join("/"))).collect())
    }

    #[test]
    fn sound_quotes_are_read() {
        let text =
            "A \"title\r\n\r\nid,name\r\n1, \"Smith, J\" \r\n# a,\"note\r\n2,19\" rack\r\n3,\"a \"\"b\"\",\nc\"\r\n4,d";
        assert_eq!(read(text).unwrap(), ["4: 1/Smith, J", "6: 2/19\" rack", "7: 3/a \"b\",\nc", "9: 4/d"]);
    }

    #[test]
    fn a_number_or_a_spreadsheets_error_does_not_make_its_row_a_comment() {
        let text = "name,id\n#old,1\n\"# a, b\",\n#N/A,2\n#7 mill,3";
        assert_eq!(read(text).unwrap(), ["4: #N/A/2", "5: #7 mill/3"]);
    }

    #[test]
    fn broken_quotes_are_refused_with_their_line() {
        let never_closed = "id,name\n1,a\n2,\"b\n3,c\n";
        let closed_by_a_later_cell = "id;name\n1;a\n2;\"b\n3;\"c\"\n";
        let closed_by_another_stray = "id,name\n1,a\n2,\"b\n3,c\n4,d\"\n";
        let closed_too_soon = "id,name\n1,a\n2,\"b\"c\n";
        for text in [never_closed, closed_by_a_later_cell, closed_by_another_stray, closed_too_soon] {
            assert!(read(text).unwrap_err().starts_with("line 3 has a quote"), "{text}");
        }
    }
}
