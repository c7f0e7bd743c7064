//! Recognises compression and format from the first bytes.

use std::{
    io::{self, Read},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use flate2::read::MultiGzDecoder;
use spoor_types::Time;

use super::{capture, parquet, raw, source::Counted};
use crate::{
    Fault, Output,
    datagrams::{Decoder, Protocol},
    logs::{self, LogOptions},
    window::Window,
};

/// How far compressed data may grow.
#[derive(Clone, Copy)]
pub struct Expansion {
    free_bytes: u64,
    /// Past the free bytes, as a multiple of the compressed size.
    ratio: u64,
    /// What zstd has to keep in memory, as a power of two.
    window_log: u32,
}

impl Expansion {
    /// Flow logs shrink to between a fifth and a fiftieth.
    pub const FILE: Self = Self { free_bytes: 256 << 20, ratio: 200, window_log: 27 };
    pub const REQUEST: Self = Self { free_bytes: 256 << 20, ratio: 0, window_log: 24 };

    pub(super) fn check(self, expanded: u64, stored: u64) -> io::Result<()> {
        let Self { free_bytes, ratio, .. } = self;
        if expanded <= free_bytes.max(ratio * stored) {
            return Ok(());
        }
        let extent = if ratio > 0 { format!("{ratio} times") } else { format!("{} MiB", free_bytes >> 20) };
        Err(io::Error::other(format!("it expands more than {extent}, which is the limit")))
    }
}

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

/// Undoes gzip or zstd, and passes anything else through.
pub fn decompressed<'a>(mut source: impl Read + Send + 'a, limit: Expansion) -> io::Result<Box<dyn Read + Send + 'a>> {
    let mut magic = Vec::new();
    source.by_ref().take(4).read_to_end(&mut magic)?;
    let count = Arc::new(AtomicU64::new(0));
    let stored = Counted { reader: io::Cursor::new(magic.clone()).chain(source), count: count.clone() };
    Ok(match magic[..] {
        [0x1f, 0x8b, ..] => {
            Box::new(Bounded { reader: MultiGzDecoder::new(stored), stored: count, expanded: 0, limit })
        }
        // The second is a skippable frame, with which parallel compressors begin.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            let mut reader = zstd::Decoder::new(stored)?;
            reader.window_log_max(limit.window_log)?;
            Box::new(Bounded { reader, stored: count, expanded: 0, limit })
        }
        _ => Box::new(stored),
    })
}

/// Refuses a decompression bomb.
struct Bounded<R> {
    reader: R,
    stored: Arc<AtomicU64>,
    expanded: u64,
    limit: Expansion,
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self
            .reader
            .read(buffer)
            .map_err(|error| io::Error::new(error.kind(), format!("cannot decompress it: {error}")))?;
        self.expanded += length as u64;
        self.limit.check(self.expanded, self.stored.load(Ordering::Relaxed)).map(|()| length)
    }
}
