//! The values that Spoor can recognise, in one spelling each.

use std::fmt;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use spoor_settings::parse_range;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Observable {
    Range(IpNet),
    /// Covers its subdomains.
    Domain(Box<str>),
    /// MD5, SHA-1 or SHA-256.
    Hash(Box<str>),
}

/// An observable, and the one port to which it applies.
pub(crate) type Target = (Observable, Option<u16>);

impl Observable {
    /// An address or range, a hash, a domain, `HOST:PORT` or a URL, also when defanged as `example[.]com`.
    pub(crate) fn parse(text: &str) -> Option<Target> {
        let text = text.trim();
        if let Ok(range) = parse_range(text) {
            // Nobody means to list a quarter of the Internet.
            return (range.prefix_len() >= 8).then_some((Self::Range(range.trunc()), None));
        }
        if text.contains("[.]") || text.contains("[:]") {
            return Self::parse(&text.replace("[.]", ".").replace("[:]", ":"));
        }
        if matches!(text.len(), 32 | 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Some((Self::Hash(text.to_ascii_lowercase().into()), None));
        }
        let rest = text.split_once("://").map_or(text, |(_, rest)| rest);
        let (authority, path) = rest.split_once(['/', '?', '#']).unwrap_or((rest, ""));
        let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().ok()?)),
            None => (authority, None),
        };
        if let Ok(range) = parse_range(host.trim_matches(['[', ']'])) {
            return Some((Self::Range(range), port));
        }
        let name = host.trim_start_matches("*.").trim_matches('.').to_ascii_lowercase();
        let plausible = name.len() <= 253
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
            && name.rsplit_once('.').is_some_and(|(_, top)| top.starts_with(char::is_alphabetic));
        // Flows show no path, and one bad file on a code host or a cloud drive says nothing of its other visitors.
        (plausible && path.is_empty()).then(|| (Self::Domain(name.into()), port))
    }
}

impl fmt::Display for Observable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Range(range) if range.prefix_len() == range.max_prefix_len() => range.addr().fmt(f),
            Self::Range(range) => range.fmt(f),
            Self::Domain(text) | Self::Hash(text) => f.write_str(text),
        }
    }
}
