//! Formats with one record on each line and no header. Each has a file here, and an entry in [`FORMATS`].

mod aws;
mod format;

pub use format::{LineFormat, Record};

/// The first format that recognises a line reads it, and the rest of its file.
const FORMATS: &[LineFormat] = &[aws::FORMAT];

pub fn recognise(line: &[u8]) -> Option<&'static LineFormat> {
    FORMATS.iter().find(|format| (format.recognises)(line))
}
