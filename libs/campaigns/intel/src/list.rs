//! One indicator on each line: block lists, hosts files, and tables with the indicator in any column.

use std::{io::Read, net::IpAddr};

use crate::{Context, LoadError, Observable, sink::Sink};

const BLOCK_BYTES: usize = 1 << 20;
/// Prose mentions a domain now and then, and is still no list.
const MAX_LINES_PER_INDICATOR: usize = 4;

#[derive(Default)]
struct LineCounts {
    with_content: usize,
    with_indicator: usize,
}

pub(crate) fn read(mut text: impl Read, sink: &mut Sink) -> Result<(), LoadError> {
    let mut block = Vec::new();
    let mut counts = LineCounts::default();
    while !sink.is_full() {
        let ended = text.by_ref().take((BLOCK_BYTES - block.len()) as u64).read_to_end(&mut block)? == 0;
        let last_break = block.iter().rposition(|byte| b"\n\r".contains(byte)).map(|at| at + 1);
        let whole = if block.len() < BLOCK_BYTES { block.len() } else { last_break.ok_or(LoadError::LongLine)? };
        read_lines(&String::from_utf8_lossy(&block[..whole]), sink, &mut counts)?;
        block.drain(..whole);
        if ended {
            break;
        }
    }
    if counts.with_indicator * MAX_LINES_PER_INDICATOR < counts.with_content {
        Err(LoadError::NoIndicators)
    } else {
        Ok(())
    }
}

fn read_lines(text: &str, sink: &mut Sink, counts: &mut LineCounts) -> Result<(), LoadError> {
    let context = sink.context(Context::default());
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
        counts.with_content += 1;
        if let Some(target) = target {
            counts.with_indicator += 1;
            sink.push(target, None, sink.usual_confidence, context);
        }
    }
    Ok(())
}
