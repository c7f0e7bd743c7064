//! Recognises the format from the first bytes.

use std::io::Read;

use spoor_files::{Expansion, decompressed};
use spoor_records::Time;

use super::{capture, parquet, raw};
use crate::{
    Fault, Output,
    datagrams::{Decoder, Protocol},
    logs,
    logs::LogOptions,
    window::Window,
};

/// Reads one input to its end. `received` is the time given to records that carry none.
pub fn read_stream(
    source: impl Read + Send,
    received: Time,
    options: &LogOptions,
    decoder: &mut Decoder,
    output: &mut Output,
) -> Result<(), Fault> {
    let window = Window::open(decompressed(source, Expansion::FILE)?)?;
    match window.unread() {
        [0xd4 | 0x4d, 0xc3 | 0x3c, 0xb2, 0xa1, ..]
        | [0xa1, 0xb2, 0xc3 | 0x3c, 0xd4 | 0x4d, ..]
        | [0x0a, 0x0d, 0x0d, 0x0a, _, _, 0, ..]
        | [0x0a, 0x0d, 0x0d, 0x0a, 0, ..] => capture::read(window, decoder, output),
        [b'P', b'A', b'R', b'1', ..] => parquet::read(window, options, output),
        [0x0c, 0xa5, ..] => {
            Err(Fault::Unrecognised("nfcapd's own format. Convert it with `nfdump -r FILE -o json`".into()))
        }
        [b'P', b'K', 3, 4, ..] => {
            Err(Fault::Unrecognised("a zip archive or a workbook. Unpack it, or save it as CSV".into()))
        }
        head if Protocol::of(head).is_some() => raw::read(window, received, decoder, output),
        _ => logs::read(window, options, output),
    }
}
