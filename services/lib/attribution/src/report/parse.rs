//! Takes the reports in JSON text one at a time, so that a broken one costs no other.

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
            b' ' | b'\t' | b'\r' | b'\n' | b',' => 1,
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
                        let next = next_object(&text, start);
                        let is_more = next.is_none() && (items.is_some() || rest.trim_end().contains('\n'));
                        let loss = if is_more { "; nothing after it can be read" } else { "" };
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

/// How far on from `start` another line opens an object, with the same indentation.
fn next_object(text: &str, start: usize) -> Option<usize> {
    let line = &text[text[..start].rfind('\n').map_or(0, |end| end + 1)..];
    let indentation = &line[..line.len() - line.trim_start().len()];
    text[start..].find(&format!("\n{indentation}{{"))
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
