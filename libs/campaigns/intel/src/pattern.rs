//! The part of STIX patterning that flows and file hashes can test.

use crate::{Observable, observable::Target};

#[derive(Default)]
pub(crate) struct Reading {
    pub targets: Vec<Target>,
    /// The pattern asks for more than Spoor can see, so a match on a target is context only.
    pub partial: bool,
}

pub(crate) fn read(pattern: &str) -> Reading {
    let (mut reading, mut ports) = (Reading::default(), Vec::new());
    let (mut conjunction, mut disjunction, mut unseen) = (false, false, false);
    let mut tokens = Tokens(pattern);
    while let Some(token) = tokens.next() {
        match token {
            "AND" => conjunction = true,
            "OR" => disjunction = true,
            "FOLLOWEDBY" | "REPEATS" | "WITHIN" | "START" => reading.partial = true,
            path if path.contains(':') && !path.starts_with('\'') && !path.starts_with("t'") => {
                let values = match tokens.next() {
                    Some("=" | "ISSUBSET") => tokens.next().into_iter().collect(),
                    Some("IN") => tokens.by_ref().take_while(|token| *token != ")").collect(),
                    _ => Vec::new(),
                };
                let values = values.iter().filter(|value| **value != "(").map(|value| value.trim_matches('\''));
                let (object, property) = path.split_once(':').unwrap_or_default();
                let before = reading.targets.len() + ports.len();
                match (object, property) {
                    ("ipv4-addr" | "ipv6-addr" | "domain-name" | "url", "value")
                    | ("domain-name", "resolves_to_refs[*].value")
                    | ("network-traffic", "dst_ref.value" | "src_ref.value") => {
                        reading.targets.extend(values.filter_map(Observable::parse));
                    }
                    ("file", _) if property.starts_with("hashes.") => {
                        reading.targets.extend(values.filter_map(Observable::parse));
                    }
                    ("network-traffic", "dst_port") => ports.extend(values.filter_map(|port| port.parse::<u16>().ok())),
                    // A hash settles what a file is, and these only restate what an address is.
                    ("file", _) | ("network-traffic", "dst_ref.type" | "src_ref.type") => continue,
                    ("network-traffic", _) if property.starts_with("protocols") => continue,
                    _ => {}
                }
                unseen |= before == reading.targets.len() + ports.len();
            }
            _ => {}
        }
    }
    reading.partial |= conjunction && (unseen || disjunction && !ports.is_empty());
    if conjunction && !reading.partial && !ports.is_empty() {
        let on_each_port = |(observable, _): Target| ports.iter().map(move |port| (observable.clone(), Some(*port)));
        reading.targets = reading.targets.into_iter().flat_map(on_each_port).take(1024).collect();
    }
    reading
}

/// Words, paths, quoted strings, comparison operators and parentheses.
struct Tokens<'a>(&'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let text = self.0.trim_start_matches([' ', '\t', '\r', '\n', ',', '[', ']']);
        let is_operator = |byte: &u8| b"=!<>".contains(byte);
        let length = match text.as_bytes().first()? {
            b'(' | b')' => 1,
            first if is_operator(first) => text.bytes().take_while(is_operator).count(),
            _ => {
                let (mut quoted, mut escaped, mut in_index) = (false, false, false);
                let belongs = |byte: &u8| {
                    match byte {
                        _ if escaped => escaped = false,
                        b'\\' if quoted => escaped = true,
                        b'\'' => quoted = !quoted,
                        _ if quoted => {}
                        b'[' => in_index = true,
                        b']' if in_index => in_index = false,
                        _ => return !(b" \t\r\n,()]".contains(byte) || is_operator(byte)),
                    }
                    true
                };
                text.bytes().take_while(belongs).count()
            }
        };
        let token;
        (token, self.0) = text.split_at(length);
        Some(token)
    }
}
