//! One indicator on each line: block lists, hosts files, and tables with the indicator in any column.

use std::net::IpAddr;

use crate::{Context, LoadError, Observable, loader::Sink};

pub(crate) fn read(text: &str, sink: &mut Sink) -> Result<(), LoadError> {
    // An error page is full of domain names.
    if text.trim_start().starts_with('<') {
        return Err(LoadError::NoIndicators);
    }
    let (context, mut lines, mut found) = (sink.context(Context::default()), 0, 0);
    for line in text.split(['\n', '\r']).map(str::trim) {
        if line.is_empty() || line.starts_with(['#', ';']) || line.starts_with("//") {
            continue;
        }
        // JSON behind a comment, or an array of strings. Line by line, revocations and most values would be missed.
        if line.starts_with('{') || line.starts_with("[\"") {
            return Err(LoadError::Foreign);
        }
        let content = line.split_once(" #").map_or(line, |(content, _)| content);
        let fields = content.split([',', ';', '\t', ' ', '\u{a0}', '"', '\'', '|']).filter(|field| !field.is_empty());
        // A hosts file sends each name to this machine.
        let sinkhole = |address: IpAddr| address.is_unspecified() || address.is_loopback();
        let target = fields
            .filter_map(Observable::parse)
            .find(|(observable, _)| !matches!(observable, Observable::Range(range) if sinkhole(range.addr())));
        lines += 1;
        if let Some(target) = target {
            found += 1;
            sink.push(target, None, sink.usual_confidence, context);
        }
    }
    // Prose mentions a domain now and then, and is still no list.
    if lines > 0 && found * 4 < lines { Err(LoadError::NoIndicators) } else { Ok(()) }
}
