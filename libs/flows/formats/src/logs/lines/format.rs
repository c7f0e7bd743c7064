//! What a line format provides, and how its lines become rows.

use std::ops::Range;

use crate::{
    Output,
    logs::{
        Problem,
        field::{Dialect, Field, Layout},
        row::{Cells, Row},
        row_reader::RowReader,
    },
};

pub struct LineFormat {
    /// Whether the line is a record of this format. It is also shown the headers and records of all other formats.
    pub recognises: fn(line: &[u8]) -> bool,
    /// Finds the text of each field. A line that is sound but holds no flow sets none.
    pub parse: fn(line: &[u8], record: &mut Record) -> Result<(), Problem>,
    pub dialect: Dialect,
}

/// The fields of one line. It is used again for the next, so that reading allocates nothing.
#[derive(Default)]
pub struct Record {
    /// A copy of the line, and then any values that are no part of it.
    text: Vec<u8>,
    /// Where in memory the line itself lies.
    line: Range<usize>,
    cells: Cells,
    layout: Layout,
}

impl Record {
    /// `value` is a part of the line, or any other text. It replaces an earlier value of the field.
    #[inline]
    pub fn set(&mut self, field: Field, value: &[u8]) {
        self.layout.insert(field);
        let address = value.as_ptr().addr();
        if self.line.contains(&address) {
            // One copy of the line costs less than one of each value.
            let start = address - self.line.start;
            self.cells.set(field, start, start + value.len());
        } else {
            self.cells.append(field, value, &mut self.text);
        }
    }

    fn start(&mut self, line: &[u8], dialect: Dialect) {
        self.text.clear();
        self.text.extend_from_slice(line);
        self.line = line.as_ptr().addr()..line.as_ptr().addr() + line.len();
        self.cells = Cells::default();
        self.layout = Layout::empty(dialect);
    }
}

impl LineFormat {
    pub fn read(
        &self,
        line: &[u8],
        record: &mut Record,
        rows: &mut RowReader,
        output: &mut Output,
    ) -> Result<(), Problem> {
        record.start(line, self.dialect);
        (self.parse)(line, record)?;
        if record.layout.is_empty() {
            output.tally.other += 1;
            return Ok(());
        }
        rows.read(&Row { text: &record.text, cells: &record.cells, layout: record.layout }, output)
    }
}
