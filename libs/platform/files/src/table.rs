//! Small tables from spreadsheets.

pub use csv::StringRecord as Row;

/// Titles and notes may stand above the header.
const ROWS_BEFORE_HEADER: usize = 20;

pub struct Table {
    pub header: Row,
    /// Without empty rows, comments and repeats of the header. Cells are trimmed.
    pub rows: Vec<Row>,
}

impl Table {
    /// The header is the first row that `is_header` accepts, under whichever delimiter makes it accept one.
    pub fn find(text: &str, most_rows: usize, is_header: impl Fn(&Row) -> bool) -> Option<Self> {
        b",;\t|".iter().find_map(|&delimiter| {
            let mut reader = csv::ReaderBuilder::new();
            reader.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
            let mut rows = reader.from_reader(text.as_bytes()).into_records().flatten().map(|row| placed(row, text));
            let header = rows.by_ref().take(ROWS_BEFORE_HEADER).find(&is_header)?;
            let is_data =
                |row: &Row| row.iter().any(|cell| !cell.is_empty()) && !row[0].starts_with('#') && *row != header;
            Some(Self { rows: rows.filter(is_data).take(most_rows).collect(), header })
        })
    }
}

/// The reader places a row where the last one ended, which is before any empty lines and the second half of a CRLF.
fn placed(mut row: Row, text: &str) -> Row {
    if let Some(mut position) = row.position().cloned() {
        let breaks = text.as_bytes()[position.byte() as usize..].iter().take_while(|byte| b"\r\n".contains(byte));
        position.set_line(position.line() + breaks.filter(|byte| **byte == b'\n').count() as u64);
        row.set_position(Some(position));
    }
    row
}

/// "IP Address" and "ip_address" are both `ipaddress`.
pub fn heading_key(heading: &str) -> String {
    heading.to_lowercase().replace(|character: char| !character.is_alphanumeric(), "")
}

pub fn line_of(row: &Row) -> u64 {
    row.position().map_or(0, csv::Position::line)
}
