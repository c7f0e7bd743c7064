//! Takes the reports in JSON text one at a time, and goes on after a broken one where it can.

use serde_json::Value;

use super::{Report, parse_hash, read::Batch};

/// `json` begins on line `line` of the file `name`.
pub(super) fn parse(json: &[u8], name: &str, mut line: usize) -> Batch {
    let mut text = String::from_utf8_lossy(json);
    // Python writes these for a number that is missing, though JSON has no such words.
    if text.contains("NaN") || text.contains("Infinity") {
        let words = [": NaN", ":NaN", ": Infinity", ":Infinity", ": -Infinity", ":-Infinity"];
        text = words.iter().fold(text.into_owned(), |text, word| text.replace(word, ":null")).into();
    }
    // `items` counts those of the list that is open, if one is.
    let (mut batch, mut start, mut items) = (Vec::new(), 0, None);
    while let Some(first) = text.as_bytes().get(start) {
        let rest = &text[start..];
        let length = match first {
            // A crash, or a log's rotation, leaves zeros.
            b' ' | b'\t' | b'\r' | b'\n' | b',' | 0 => 1,
            b'[' | b']' => {
                items = (*first == b'[').then_some(0);
                1
            }
            _ => {
                items = items.map(|count| count + 1);
                let place =
                    format!("{name}, line {line}{}", items.map_or(String::new(), |item| format!(", item {item}")));
                let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
                match values.next() {
                    Some(Ok(value)) => {
                        batch.extend(reports_in(&value, &place));
                        values.byte_offset()
                    }
                    broken => {
                        let cause = broken.and_then(Result::err).map(|error| error.to_string()).unwrap_or_default();
                        let next = next_value(&text, start);
                        let loss = match rest[..next.unwrap_or(rest.len())].trim_end().matches('\n').count() {
                            0 if items.is_none() => String::new(),
                            0 => "; passed over the rest of that line".to_owned(),
                            more => format!("; passed over everything up to line {}", line + more),
                        };
                        let cause = cause.split(" at line ").next().unwrap_or_default();
                        batch.push(Err(format!("{place}: not JSON: {cause}{loss}")));
                        // A line of a log, such as `[INFO] done`, opens no list.
                        items = items.filter(|_| *first == b'{');
                        let Some(next) = next else { return batch };
                        next
                    }
                }
            }
        };
        line += rest[..length].matches('\n').count();
        start += length;
    }
    batch.extend(items.map(|_| Err(format!("{name}, line {line}: a list is cut short"))));
    batch
}

/// How far on from `start` the next value seems to begin: right after an object, or on a line that is indented no further.
fn next_value(text: &str, start: usize) -> Option<usize> {
    let line = &text[text[..start].rfind('\n').map_or(0, |end| end + 1)..];
    let (indentation, rest) = (line.len() - line.trim_start().len(), &text[start..]);
    rest.match_indices(['{', '[']).map(|(place, _)| place).find(|&place| {
        let before = rest[..place].trim_end_matches([' ', '\t']);
        before.ends_with('\n') && place - before.len() <= indentation || before.ends_with('}')
    })
}

/// One report, a page of them, or a map from hashes to them.
fn reports_in(value: &Value, place: &str) -> Batch {
    let by_hash = value.as_object().filter(|map| !map.is_empty() && map.keys().all(|key| parse_hash(key).is_some()));
    let several: Vec<&Value> = match (value["data"].as_array(), by_hash) {
        (Some(page), _) => page.iter().collect(),
        (_, Some(map)) => map.values().collect(),
        _ => return vec![Report::from_json(value).map_err(|problem| format!("{place}: {problem}"))],
    };
    let read = |(item, number)| Report::from_json(item).map_err(|problem| format!("{place}, item {number}: {problem}"));
    several.into_iter().zip(1..).map(read).collect()
}
