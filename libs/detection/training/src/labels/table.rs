//! Opens the comma-separated files that the public data sets come in.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result};

/// Calls `take` with each row. A name that ends in `.gz` is decompressed.
pub(super) fn for_each_row(path: &Path, mut take: impl FnMut(&csv::StringRecord) -> Result<()>) -> Result<()> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let bytes: Box<dyn Read> = if path.extension().is_some_and(|end| end == "gz") {
        Box::new(flate2::read::MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).trim(csv::Trim::All).from_reader(bytes);
    let mut row = csv::StringRecord::new();
    while reader.read_record(&mut row).with_context(|| path.display().to_string())? {
        if row.iter().any(|field| !field.is_empty()) {
            take(&row).with_context(|| {
                format!("{}, line {}", path.display(), row.position().map_or(0, csv::Position::line))
            })?;
        }
    }
    Ok(())
}

pub(super) fn field(row: &csv::StringRecord, index: usize) -> Result<&str> {
    row.get(index).with_context(|| format!("expected at least {} comma-separated fields", index + 1))
}
