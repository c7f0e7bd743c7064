//! Flow logs as text. Every format is reduced to a [`row::Row`] of named cells, so values are parsed in one place.

mod aws;
mod azure;
mod field;
mod json;
mod json_record;
mod json_shapes;
mod names;
mod number;
mod plain;
mod problem;
pub(crate) mod row;
mod split;
mod table;
mod time;
mod transport;

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;
use jiff::tz::TimeZone;

pub use self::{
    field::ColumnMapping,
    plain::{CsvWriter, write_json_line},
    time::DateOrder,
};
pub(crate) use self::{field::Layout, problem::Problem, time::LAST_MICROS};
use crate::{Fault, Output, window::Window};

/// What a log does not say about itself.
#[derive(Clone, Debug)]
pub struct LogOptions {
    /// The zone of times that name none.
    pub time_zone: TimeZone,
    pub date_order: Option<DateOrder>,
    pub columns: Vec<ColumnMapping>,
}

impl Default for LogOptions {
    fn default() -> Self {
        Self { time_zone: TimeZone::UTC, date_order: None, columns: Vec::new() }
    }
}

/// Reads a log of any supported kind, told apart by its content.
pub fn read(source: impl Read, options: &LogOptions, output: &mut Output) -> Result<(), Fault> {
    let text = DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(source);
    let window = Window::open(text)?;
    let is_comment = |line: &&[u8]| matches!(line.trim_ascii_start(), [] | [b'#', ..] | [b'/', b'/', ..]);
    let comments = window.unread().split_inclusive(|byte| *byte == b'\n').take_while(is_comment).map(<[u8]>::len);
    match window.unread()[comments.sum()..].trim_ascii_start() {
        [] if window.ended() && window.unread().trim_ascii().is_empty() => Err(Fault::Empty),
        [b'{', ..] => json::read(window, options, output),
        [b'[', rest @ ..] if matches!(rest.trim_ascii_start(), [b'{' | b']', ..] | []) => {
            json::read(window, options, output)
        }
        _ => table::read(window, options, output),
    }
}
