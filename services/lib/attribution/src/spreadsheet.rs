//! CSV that is safe to open in a spreadsheet.

use std::io::{self, Write};

pub(crate) struct Sheet<W: Write>(csv::Writer<W>);

impl<W: Write> Sheet<W> {
    pub fn new(output: W, headings: &[&str]) -> io::Result<Self> {
        let mut sheet = Self(csv::Writer::from_writer(output));
        sheet.row(headings).map(|()| sheet)
    }

    /// A cell that would be read as a formula gets an apostrophe in front.
    pub fn row(&mut self, cells: &[&str]) -> io::Result<()> {
        let guard = |cell: &&str| {
            let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']);
            format!("{}{}", if is_formula { "'" } else { "" }, spoor_types::printable(cell))
        };
        self.0.write_record(cells.iter().map(guard)).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}
