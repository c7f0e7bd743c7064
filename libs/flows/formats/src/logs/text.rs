//! Reads text a line at a time, as a table under a header or as one of the formats in [`lines`].

use std::io::Read;

use super::{
    LogOptions, Problem,
    lines::{self, LineFormat, Record},
    problem::quote,
    row_reader::RowReader,
    table::Table,
};
use crate::{Fault, Output, window::Window};

const MAX_LINE_BYTES: usize = 1 << 20;
/// How many lines a title, or Zeek's preamble, may take.
const MAX_LINES_BEFORE_HEADER: u64 = 100;
/// How many lines one quoted cell may span. Past it, the quote is taken for a stray one.
const MAX_LINES_IN_RECORD: u64 = 50;

enum Format {
    Table(Box<Table>),
    Lines(&'static LineFormat),
}

impl Format {
    /// Whether a bad last line, with no line break after it, is a part of a record.
    fn is_cut_short(&self, line: &[u8]) -> bool {
        match self {
            Self::Table(table) => table.is_cut_short(line),
            Self::Lines(format) => !(format.recognises)(line),
        }
    }
}

/// The length of a line without its line break, and with it.
type Bounds = (usize, usize);

/// The line at the start of `text`.
#[inline]
fn line_end(text: &[u8], ended: bool) -> Option<Bounds> {
    match memchr::memchr2(b'\n', b'\r', text) {
        Some(end) if text[end] == b'\n' => Some((end, end + 1)),
        Some(end) if end + 1 < text.len() => Some((end, end + 1 + usize::from(text[end + 1] == b'\n'))),
        Some(end) => ended.then_some((end, end + 1)),
        None => ended.then_some((text.len(), text.len())),
    }
}

/// The next line, or the next lines together when `from` bytes are taken already.
#[inline]
fn next_line(window: &mut Window<impl Read>, from: usize, number: u64) -> Result<Option<Bounds>, Fault> {
    loop {
        let found = line_end(&window.unread()[from..], window.ended());
        if from + found.map_or(window.unread().len() - from, |(end, _)| end) > MAX_LINE_BYTES {
            return Err(Fault::Refused(format!("line {number} is longer than the limit of 1 MiB")));
        }
        match found {
            Some((_, 0)) => return Ok(None),
            Some((end, next)) => return Ok(Some((from + end, from + next))),
            None => window.extend()?,
        }
    }
}

/// Lines that are not records and no sign of damage.
fn is_filler(line: &[u8]) -> bool {
    let mut content = line.iter().filter(|byte| !b" \t,;|\"-=".contains(byte));
    matches!(content.next(), None | Some(b'#'))
}

/// Reads past the header, or up to the first line that a line format recognises.
fn find_format(window: &mut Window<impl Read>, options: &LogOptions, number: &mut u64) -> Result<Format, Fault> {
    if window.unread().iter().take(512).any(|byte| *byte == 0) {
        return Err(Fault::Unrecognised(
            "binary data that is not gzip, zstd, pcap, Parquet, NetFlow, IPFIX or sFlow".into(),
        ));
    }
    let mut first = None;
    while let Some((end, next)) = next_line(window, 0, *number + 1)?.filter(|_| *number < MAX_LINES_BEFORE_HEADER) {
        let line = &window.unread()[..end];
        if let Some(format) = lines::recognise(line) {
            return Ok(Format::Lines(format));
        }
        let table = Table::from_header(line, options);
        if first.is_none() && !line.trim_ascii().is_empty() {
            first = Some(quote(line));
        }
        window.consume(next);
        *number += 1;
        if let Some(table) = table {
            return match table.missing_field() {
                Some(field) => Err(Fault::Refused(format!(
                    "the header on line {number} has no column for {field}. Name one with --column {field}=NAME"
                ))),
                None => Ok(Format::Table(Box::new(table))),
            };
        }
    }
    Err(Fault::Unrecognised(format!(
        "no header names a source and a destination address; it begins {}. If it is a table of flows, name its \
         columns with --column src_ip=NAME --column dst_ip=NAME",
        first.unwrap_or_else(|| "with blank lines".into())
    )))
}

/// Unquotes the record that starts with `line`, taking more lines while a quote is open. Returns its bounds and how
/// many lines it took, or nothing if the quote never closes.
fn unquote(
    window: &mut Window<impl Read>,
    table: &mut Table,
    mut line: Bounds,
    number: u64,
) -> Result<Option<(Bounds, u64)>, Fault> {
    for extra_lines in 0..MAX_LINES_IN_RECORD {
        if table.unquote(&window.unread()[..line.0]) {
            return Ok(Some((line, extra_lines)));
        }
        let Some(longer) = next_line(window, line.1, number)? else { break };
        line = longer;
    }
    Ok(None)
}

pub fn read(mut window: Window<impl Read>, options: &LogOptions, output: &mut Output) -> Result<(), Fault> {
    let mut number = 0;
    let mut format = find_format(&mut window, options, &mut number)?;
    let (mut rows, mut record) = (RowReader::new(options), Record::default());
    if let Format::Table(table) = &format {
        rows.mark = table.decimal_mark();
    }
    let mut in_summary = false;
    while let Some(mut bounds) = next_line(&mut window, 0, number + 1)? {
        number += 1;
        let first_line = number;
        let line = &window.unread()[..bounds.0];
        let outcome = match &mut format {
            _ if matches!(line, [] | [b'#', ..]) => None,
            Format::Lines(format) => Some(format.read(line, &mut record, &mut rows, output)),
            Format::Table(table) if !table.needs_unquoting(line) => {
                Some(table.read_row(line, false, &mut rows, output))
            }
            Format::Table(table) => match unquote(&mut window, table, bounds, number)? {
                Some((all_lines, extra_lines)) => {
                    bounds = all_lines;
                    number += extra_lines;
                    Some(table.read_row(&[], true, &mut rows, output))
                }
                None => Some(Err(Problem::new("a quote is never closed"))),
            },
        };
        if !matches!(outcome, Some(Ok(()))) {
            let (end, next) = bounds;
            let line = &window.unread()[..end];
            // Files joined end to end repeat their header, and nfdump ends its CSV with a small table of totals.
            if let Some(table) = Table::from_header(line, options).filter(Table::is_usable) {
                format = Format::Table(Box::new(table));
                in_summary = false;
            } else if line.starts_with(b"Summary") {
                in_summary = true;
            } else if let Some(Err(problem)) = outcome
                && !in_summary
                && !is_filler(line)
            {
                if end == next && format.is_cut_short(line) {
                    return Err(Fault::Truncated(format!("it ends in the middle of line {first_line}")));
                }
                problem.report("line", first_line, output)?;
            }
        }
        window.consume(bounds.1);
        output.deliver_if_full()?;
    }
    Ok(())
}
