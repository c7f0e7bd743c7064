//! One indicator on each line: block lists, hosts files, and tables with the indicator in any column.

use std::{io::Read, net::IpAddr};

use crate::{Context, LoadError, Observable, outline::DocumentOutline, sink::Sink};

const BLOCK_BYTES: usize = 1 << 20;
/// Prose mentions a domain now and then, and is still no list.
const MAX_LINES_PER_INDICATOR: usize = 4;
/// A notice such as "Please sign in at portal.example.com" is this short, and has words before each thing that it names.
const MAX_NOTICE_INDICATORS: usize = 3;
const LEAST_WORDS_OF_SENTENCE: usize = 2;
/// The comment with which a list says that it means to list nothing.
const EMPTY_MARK: &str = "empty";

#[derive(Default)]
struct LineCounts {
    with_content: usize,
    with_indicator: usize,
    /// Of the first few of those.
    sentences: usize,
    empty_marks: usize,
}

pub(crate) fn read(mut text: impl Read, sink: &mut Sink) -> Result<DocumentOutline, LoadError> {
    let mut block = Vec::new();
    let mut ends_in_mid_line = false;
    let mut counts = LineCounts::default();
    while !sink.is_full() {
        let ended = text.by_ref().take((BLOCK_BYTES - block.len()) as u64).read_to_end(&mut block)? == 0;
        let last_break = block.iter().rposition(|byte| b"\n\r".contains(byte)).map(|at| at + 1);
        let whole = if block.len() < BLOCK_BYTES { block.len() } else { last_break.ok_or(LoadError::LongLine)? };
        read_lines(&String::from_utf8_lossy(&block[..whole]), sink, &mut counts)?;
        if let Some(last) = block[..whole].last() {
            ends_in_mid_line = !b"\n\r".contains(last);
        }
        block.drain(..whole);
        if ended {
            break;
        }
    }
    let LineCounts { with_content, with_indicator: entries, sentences, empty_marks } = counts;
    let is_notice = (1..=MAX_NOTICE_INDICATORS).contains(&entries) && sentences == entries;
    if is_notice || entries * MAX_LINES_PER_INDICATOR < with_content {
        return Err(LoadError::NoIndicators);
    }
    Ok(DocumentOutline { entries, ends_in_mid_line, may_be_empty: empty_marks > 0 })
}

/// Whether words lead up to an address or a name, as they do not in a cell of a table.
fn is_sentence(line: &str) -> bool {
    line.split([',', ';', '\t', '"', '|']).any(|cell| {
        let words: Vec<&str> = cell.split_whitespace().collect();
        let named = words.iter().position(|word| Observable::parse(word).is_some());
        let is_plain = |word: &&&str| word.chars().all(char::is_alphabetic);
        named.is_some_and(|index| words[..index].iter().filter(is_plain).count() >= LEAST_WORDS_OF_SENTENCE)
    })
}

fn read_lines(text: &str, sink: &mut Sink, counts: &mut LineCounts) -> Result<(), LoadError> {
    let context = sink.context(Context::default());
    for line in text.split(['\n', '\r']).map(str::trim) {
        if line.strip_prefix('#').is_some_and(|comment| comment.trim().eq_ignore_ascii_case(EMPTY_MARK)) {
            counts.empty_marks += 1;
        }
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
            if counts.with_indicator <= MAX_NOTICE_INDICATORS && is_sentence(content) {
                counts.sentences += 1;
            }
            sink.push(target, None, sink.usual_confidence, context);
        }
    }
    Ok(())
}
