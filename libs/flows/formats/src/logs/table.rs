//! Records under a header that names their columns: Zeek, CSV of any origin, AWS.

use super::{
    Layout, LogOptions, Problem,
    field::Field,
    number::DecimalMark,
    row::{Cells, Row},
    row_reader::RowReader,
    split::{self, Quoted, SPACES},
};
use crate::Output;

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

    fn new(header: &[u8], separator: u8, options: &LogOptions) -> Self {
        let mut quoted = Quoted::new(separator);
        quoted.split(header.trim_ascii_end());
        let mut names = quoted.values().peekable();
        let zeek = names.next_if(|name| name.eq_ignore_ascii_case(b"#fields")).is_some();
        let mut layout = Layout::default();
        let mut columns: Vec<Field> = Vec::new();
        let mut named = 0;
        for name in names {
            columns.push(layout.add_column(name, &options.columns));
            if !name.is_empty() {
                named = columns.len();
            }
        }
        columns.truncate(named);
        Self { separator, columns, layout, zeek, cells: Cells::default(), quoted }
    }

    /// A field that a table of flows needs, and that this one has no column for.
    pub fn missing_field(&self) -> Option<&'static str> {
        if self.layout.has_addresses() { self.layout.missing() } else { None }
    }

    /// Whether it may take over from an earlier header in the same file.
    pub fn is_usable(&self) -> bool {
        self.zeek || self.layout.missing().is_none()
    }

    pub fn decimal_mark(&self) -> DecimalMark {
        if self.separator == b';' { DecimalMark::CommaOrPoint } else { DecimalMark::Point }
    }

    /// Whether the line stops before its last column.
    pub fn is_cut_short(&self, line: &[u8]) -> bool {
        let cells = memchr::memchr_iter(self.separator, line).count() + 1;
        let has_open_quote = memchr::memchr_iter(b'"', line).count() % 2 == 1;
        cells < self.columns.len() || has_open_quote
    }

    /// Splits a record for [`Self::read_row`]. Returns false if it ends inside quotes.
    pub fn unquote(&mut self, record: &[u8]) -> bool {
        self.quoted.split(record)
    }

    #[inline]
    pub fn needs_unquoting(&self, line: &[u8]) -> bool {
        let literal = self.zeek && self.separator == b'\t' && !line.starts_with(b"\"");
        !literal && memchr::memchr(b'"', line).is_some()
    }

    /// Reads a record. One that needs unquoting has been through [`Self::unquote`] already.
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
            for &(start, end) in &self.quoted.cells {
                place(start, end);
            }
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
