//! Logs with one record on each line under a header: Zeek, CSV of any origin, AWS.

use std::io::Read;

use super::{
    Layout, LogOptions, Problem, aws,
    field::Field,
    number::DecimalMark,
    problem::quote,
    row::{Cells, Row, RowReader},
    split::{self, Quoted, SPACES},
};
use crate::{Fault, Output, window::Window};

pub const MAX_LINE_BYTES: usize = 1 << 20;
/// How many lines a title, or Zeek's preamble, may take.
const MAX_LINES_BEFORE_HEADER: u64 = 100;
/// How many lines one quoted cell may span. Past it, the quote is taken for a stray one.
const MAX_LINES_IN_RECORD: u64 = 50;

pub struct Table {
    separator: u8,
    columns: Vec<Field>,
    layout: Layout,
    /// Zeek never quotes, and its plug-ins add cells that the header does not name.
    zeek: bool,
    cells: Cells,
    quoted: Quoted,
}

impl Table {
    /// The table that `line` is the header of, if it is one.
    pub fn from_header(line: &[u8], options: &LogOptions) -> Option<Self> {
        let separators = [b'\t', b',', b';', b'|', SPACES].into_iter().filter(|separator| line.contains(separator));
        separators
            .map(|separator| Self::new(line, separator, options))
            .find(|table| table.zeek || table.layout.has_addresses())
    }

    pub fn new(header: &[u8], separator: u8, options: &LogOptions) -> Self {
        let mut quoted = Quoted::new(separator);
        quoted.split(header.trim_ascii_end());
        let mut names = quoted.values().peekable();
        let zeek = names.next_if(|name| name.eq_ignore_ascii_case(b"#fields")).is_some();
        let mut layout = Layout::default();
        let mut columns: Vec<Field> = Vec::new();
        let mut named = 0;
        for name in names {
            columns.push(layout.add_column(name, &options.columns));
            named = if name.is_empty() { named } else { columns.len() };
        }
        columns.truncate(named);
        Self { separator, columns, layout, zeek, cells: Cells::default(), quoted }
    }

    fn needs_unquoting(&self, line: &[u8]) -> bool {
        let literal = self.zeek && self.separator == b'\t' && !line.starts_with(b"\"");
        !literal && memchr::memchr(b'"', line).is_some()
    }

    /// Reads a record. One that needs unquoting has been through `self.quoted` already.
    #[inline]
    pub fn read_row(
        &mut self,
        line: &[u8],
        unquoted: bool,
        rows: &mut RowReader,
        output: &mut Output,
    ) -> Result<(), Problem> {
        if self.zeek && !self.layout.has_addresses() {
            output.tally.other += 1;
            return Ok(());
        }
        let text = if unquoted { &self.quoted.text } else { line };
        let (mut count, mut surplus) = (0, false);
        let mut place = |start: usize, end: usize| {
            match self.columns.get(count) {
                Some(field) => self.cells.set(*field, start, end),
                None => surplus |= !self.zeek && !text[start..end].trim_ascii().is_empty(),
            }
            count += 1;
        };
        if unquoted {
            self.quoted.cells.iter().for_each(|(start, end)| place(*start, *end));
        } else {
            split::unquoted(line, self.separator, place);
        }
        let lacks_a_field =
            self.columns.get(count..).is_some_and(|rest| rest.iter().any(|field| *field != Field::Ignored));
        if surplus || lacks_a_field {
            return Err(Problem::new(format_args!("{count} cells where the header has {}", self.columns.len())));
        }
        rows.read(&Row { text, cells: &self.cells, layout: self.layout }, output)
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

fn find_header(window: &mut Window<impl Read>, options: &LogOptions, number: &mut u64) -> Result<Table, Fault> {
    if window.unread().iter().take(512).any(|byte| *byte == 0) {
        return Err(Fault::Unrecognised(
            "binary data that is not gzip, zstd, pcap, Parquet, NetFlow, IPFIX or sFlow".into(),
        ));
    }
    let mut first = None;
    while let Some((end, next)) = next_line(window, 0, *number + 1)?.filter(|_| *number < MAX_LINES_BEFORE_HEADER) {
        let line = &window.unread()[..end];
        if aws::is_default_record(line) {
            return Ok(aws::default_table());
        }
        let table = Table::from_header(line, options);
        first = first.or_else(|| (!line.trim_ascii().is_empty()).then(|| quote(line)));
        window.consume(next);
        *number += 1;
        if let Some(table) = table {
            return match table.layout.missing().filter(|_| table.layout.has_addresses()) {
                Some(field) => Err(Fault::Refused(format!(
                    "the header on line {number} has no column for {field}. Name one with --column {field}=NAME"
                ))),
                None => Ok(table),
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
        if table.quoted.split(&window.unread()[..line.0]) {
            return Ok(Some((line, extra_lines)));
        }
        let Some(longer) = next_line(window, line.1, number)? else { break };
        line = longer;
    }
    Ok(None)
}

pub fn read(mut window: Window<impl Read>, options: &LogOptions, output: &mut Output) -> Result<(), Fault> {
    let mut number = 0;
    let mut table = find_header(&mut window, options, &mut number)?;
    let mut rows = RowReader::new(options);
    rows.mark = if table.separator == b';' { DecimalMark::CommaOrPoint } else { DecimalMark::Point };
    let mut in_summary = false;
    while let Some(mut bounds) = next_line(&mut window, 0, number + 1)? {
        number += 1;
        let first_line = number;
        let line = &window.unread()[..bounds.0];
        let outcome = if line.first().is_none_or(|byte| *byte == b'#') {
            None
        } else if !table.needs_unquoting(line) {
            Some(table.read_row(line, false, &mut rows, output))
        } else if let Some((record, extra_lines)) = unquote(&mut window, &mut table, bounds, number)? {
            (bounds, number) = (record, number + extra_lines);
            Some(table.read_row(&[], true, &mut rows, output))
        } else {
            Some(Err(Problem::new("a quote is never closed")))
        };
        if !matches!(outcome, Some(Ok(()))) {
            let (end, next) = bounds;
            let line = &window.unread()[..end];
            // Files joined end to end repeat their header, and nfdump ends its CSV with a small table of totals.
            if let Some(header) =
                Table::from_header(line, options).filter(|header| header.zeek || header.layout.missing().is_none())
            {
                (table, in_summary) = (header, false);
            } else if line.starts_with(b"Summary") {
                in_summary = true;
            } else if let Some(Err(problem)) = outcome
                && !in_summary
                && !is_filler(line)
            {
                if end == next && is_cut_short(line, &table) {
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

/// Whether a bad last line, with no line break after it, stops before its last column.
fn is_cut_short(line: &[u8], table: &Table) -> bool {
    memchr::memchr_iter(table.separator, line).count() + 1 < table.columns.len()
        || memchr::memchr_iter(b'"', line).count() % 2 == 1
}
