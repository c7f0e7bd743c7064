//! Makes an alert in JSON or OCSF fit a size, as valid JSON of the same shape.
//!
//! Long lists keep their first items, and long texts their beginnings. `shortened` says how many items of each list
//! were left out. The ids and the severity always stay, so a receiver can fetch the rest from the API.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use spoor_settings::Format;

/// The victims' addresses in each format. They go last.
const VICTIMS: [&str; 2] = ["/hosts", "/observables"];
/// A text of this length is not cut.
const SHORT_TEXT_BYTES: usize = 1024;

/// `None` if it cannot be made to fit.
pub(crate) fn shorten(body: &str, format: Format, max_bytes: usize) -> Option<String> {
    let mut alert: Value = serde_json::from_str(body).ok()?;
    let mut left_out: BTreeMap<String, usize> = BTreeMap::new();
    loop {
        let mut parts = Vec::new();
        list_parts(&alert, "", &mut parts);
        let (pointer, _) = parts.into_iter().max_by_key(|(pointer, bytes)| (!VICTIMS.contains(&&**pointer), *bytes))?;
        let items = cut(alert.pointer_mut(&pointer)?);
        *left_out.entry(pointer).or_default() += items;

        let mut marked = alert.clone();
        // OCSF allows no attribute of its own at the top.
        let holder = if format == Format::Ocsf { marked.get_mut("unmapped")? } else { &mut marked };
        holder.as_object_mut()?.insert("shortened".into(), json!(left_out));
        let text = marked.to_string();
        if text.len() <= max_bytes {
            return Some(text);
        }
    }
}

/// Adds the JSON pointer and the size of each list and text that can be cut. Small ones would not pay for their mention.
fn list_parts(value: &Value, pointer: &str, parts: &mut Vec<(String, usize)>) {
    match value {
        Value::String(text) if text.len() > SHORT_TEXT_BYTES => parts.push((pointer.to_owned(), text.len())),
        Value::Array(items) => match items.as_slice() {
            [] => {}
            [only] => list_parts(only, &format!("{pointer}/0"), parts),
            _ => {
                let bytes = value.to_string().len();
                if bytes > SHORT_TEXT_BYTES {
                    parts.push((pointer.to_owned(), bytes));
                }
            }
        },
        Value::Object(fields) => {
            for (key, field) in fields {
                list_parts(field, &format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")), parts);
            }
        }
        _ => {}
    }
}

/// Takes off the last quarter. Returns how many items, or characters of a text, that was.
fn cut(part: &mut Value) -> usize {
    match part {
        Value::Array(items) => items.split_off(items.len() * 3 / 4).len(),
        Value::String(text) => text.split_off(text.floor_char_boundary(text.len() * 3 / 4)).chars().count(),
        _ => 0,
    }
}
