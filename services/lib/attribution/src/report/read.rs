//! Files of reports: one on each line, or JSON documents that hold one or a list.

use std::{
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use rayon::prelude::*;

use super::{Report, parse::parse};
use crate::input::{self, MAX_DOCUMENT_BYTES};

/// Lines are parsed side by side, this many bytes at a time.
const BATCH_BYTES: usize = 4 << 20;

/// Each report, or a sentence that names a broken one.
pub(super) type Batch = Vec<Result<Report, String>>;

/// Reads a file, every visible file under a directory, or `-`. `take` gets the reports in order, a batch at a time.
/// The only errors are a path that does not exist, and those of `take`.
pub fn read_path(path: &Path, take: &mut dyn FnMut(Batch) -> io::Result<()>) -> io::Result<()> {
    // A cache has a file for each report, and these are gathered so that batches stay large.
    let mut waiting = Vec::new();
    for file in input::files_under(path)? {
        match input::open(&file) {
            Err(error) => waiting.push(Err(format!("{}: {error}", file.display()))),
            Ok(source) => read_stream(&file.display().to_string(), source, &mut |batch| {
                waiting.extend(batch);
                if waiting.len() < 256 { Ok(()) } else { take(std::mem::take(&mut waiting)) }
            })?,
        }
    }
    take(waiting)
}

/// Reads text that may be compressed. `name` begins each complaint.
pub fn read_stream(
    name: &str,
    source: impl Read + Send,
    take: &mut dyn FnMut(Batch) -> io::Result<()>,
) -> io::Result<()> {
    let mut reader = match input::text(source) {
        Ok(text) => BufReader::with_capacity(1 << 16, text),
        Err(error) => return take(vec![Err(format!("{name}: {error}"))]),
    };
    let (mut number, mut is_first) = (0, true);
    loop {
        let mut lines = Vec::new();
        let more = fill(&mut reader, &mut number, &mut lines);
        let is_first = std::mem::take(&mut is_first) && more.is_ok() && !lines.is_empty();
        let opens = |(_, line): &(usize, Vec<u8>)| line.trim_ascii_start().starts_with(b"{") || line.starts_with(b"[");
        if is_first && (is_archive(&lines[0].1) || !lines.iter().any(opens)) {
            return take(vec![Err(format!(
                "{name}: it is not JSON, plain or under gzip or zstd; unpack an archive first"
            ))]);
        }
        if is_first && is_one_document(&lines) {
            let start = lines.into_iter().map(|(_, line)| line).collect::<Vec<_>>().concat();
            return take(match input::whole(start.as_slice().chain(reader)) {
                Ok(document) => parse(&document, name, 1),
                Err(error) => vec![Err(format!("{name}: {error}"))],
            });
        }
        let parsed = lines.par_iter().flat_map_iter(|(number, line)| parse(line, name, *number));
        take(parsed.collect())?;
        match more {
            Ok(true) => {}
            Ok(false) => return Ok(()),
            Err(error) => return take(vec![Err(format!("{name}, from line {number} on: {error}"))]),
        }
    }
}

/// Zip, xz, 7z, bzip2 or tar, in which a line may well begin with a brace.
fn is_archive(start: &[u8]) -> bool {
    [&b"PK\x03\x04"[..], b"\xfd7zXZ", b"7z\xbc\xaf", b"BZh"].iter().any(|magic| start.starts_with(magic))
        || start.get(257..262) == Some(b"ustar")
}

/// Returns whether there may be more.
fn fill(reader: &mut impl BufRead, number: &mut usize, lines: &mut Vec<(usize, Vec<u8>)>) -> io::Result<bool> {
    let mut bytes = 0;
    while bytes < BATCH_BYTES {
        let mut line = Vec::new();
        *number += 1;
        match reader.take(MAX_DOCUMENT_BYTES).read_until(b'\n', &mut line)? {
            0 => return Ok(false),
            length if length as u64 == MAX_DOCUMENT_BYTES => return Err(input::too_large()),
            length => bytes += length,
        }
        lines.push((*number, line));
    }
    Ok(true)
}

/// A broken first line of many is followed by another report, and the first line of a document by one of its fields.
fn is_one_document(lines: &[(usize, Vec<u8>)]) -> bool {
    let mut lines = lines.iter().map(|(_, line)| line.trim_ascii()).filter(|line| !line.is_empty());
    match (lines.next().unwrap_or_default(), lines.next().unwrap_or_default()) {
        ([b'[', ..], _) => true,
        // A page of objects, with one on each line.
        ([b'{', .., b'['], [b'{', .., b',']) => true,
        ([b'{', .., b'}'], _) => false,
        ([b'{', ..], [second, ..]) => *second != b'{',
        _ => false,
    }
}
