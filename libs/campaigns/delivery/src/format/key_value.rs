//! The `key=value` pairs of CEF and LEEF.

/// These limits keep all the values of an alert within a syslog server's usual 8 KiB.
const MAX_VALUE_BYTES: usize = 400;
const MAX_LONG_VALUE_BYTES: usize = 1023;
/// The keys of the summary, the hosts, the merged campaigns and the actions.
const LONG_KEYS: [&str; 7] = ["msg", "cs2", "hosts", "flexString1", "merged", "cs5", "actions"];

/// Puts a backslash before each of `special`, writes line breaks and (with `\t` in `special`) tabs as escapes, turns
/// other control characters into spaces, and stops before `max_bytes`, never inside an escape.
fn escape(text: &str, special: &[char], max_bytes: usize) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if escaped.len() + 4 > max_bytes {
            break;
        }
        match character {
            '\n' => escaped.push_str("\\n"),
            '\r' => escaped.push_str("\\r"),
            '\t' if special.contains(&'\t') => escaped.push_str("\\t"),
            _ if character == '\\' || special.contains(&character) => escaped.extend(['\\', character]),
            _ if character.is_control() || matches!(character, '\u{2028}' | '\u{2029}') => escaped.push(' '),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// Leaves out empty values, and cuts long ones short.
pub(super) fn pairs(fields: &[(&str, String)], special: &[char], separator: &str) -> String {
    let mut pairs = Vec::new();
    for (key, value) in fields {
        if !value.is_empty() {
            let max_bytes = if LONG_KEYS.contains(key) { MAX_LONG_VALUE_BYTES } else { MAX_VALUE_BYTES };
            pairs.push(format!("{key}={}", escape(value, special, max_bytes)));
        }
    }
    pairs.join(separator)
}
