//! Rows with fewer cells than the header. Some writers drop the empty cells at a row's end, which does no harm. But a
//! cell that is missing from the middle moves the row's "yes" out of the column of protection.

use foldhash::HashSet;
use spoor_files::Row;

use super::{cells, headings::Columns};

pub(super) struct ShortRows<'a> {
    header: &'a Row,
    protected: &'a [usize],
    /// Up to the last column that has a heading.
    width: usize,
    /// The columns in which a short row's "yes" is believed.
    answer_columns: HashSet<usize>,
}

impl<'a> ShortRows<'a> {
    pub fn of(header: &'a Row, columns: &'a Columns, rows: &[Row]) -> Self {
        let named = header.iter().enumerate().filter(|(_, heading)| !heading.is_empty());
        let width = named.last().map_or(0, |(column, _)| column + 1);
        let mut answer_columns = HashSet::default();
        let drops_empty_ends = rows.iter().all(|row| row.iter().next_back() != Some(""));
        if drops_empty_ends {
            for row in rows.iter().filter(|row| row.len() >= width) {
                for (column, cell) in row.iter().enumerate() {
                    // A number shows that "1" is at home there too.
                    if cells::yes_or_no(cell).is_ok() || cell.parse::<u64>().is_ok() {
                        answer_columns.insert(column);
                    }
                }
            }
        }
        Self { header, protected: &columns.protected, width, answer_columns }
    }

    pub fn check(&self, row: &Row) -> Result<(), String> {
        let missing = self.width.saturating_sub(row.len());
        let says_yes = |column: usize| row.get(column).is_some_and(|cell| cells::yes_or_no(cell) == Ok(true));
        if missing == 0 || self.protected.iter().any(|column| says_yes(*column)) {
            return Ok(());
        }
        for column in (0..row.len()).filter(|column| says_yes(*column) && !self.answer_columns.contains(column)) {
            let next_protected = self.protected.get(self.protected.partition_point(|place| *place <= column));
            if let Some(&meant) = next_protected.filter(|place| **place <= column + missing) {
                return Err(format!(
                    "it has fewer cells than the header, so the \"{:.80}\" under {:.80} may be meant for {:.80}; give \
                     the row all its cells, even empty ones",
                    &row[column], &self.header[column], &self.header[meant]
                ));
            }
        }
        Ok(())
    }
}
