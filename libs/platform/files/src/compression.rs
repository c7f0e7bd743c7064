//! Recognises compression from the first bytes.

use std::{
    io::{self, Read},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use flate2::read::MultiGzDecoder;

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

    pub fn check(self, expanded: u64, stored: u64) -> io::Result<()> {
        let Self { free_bytes, ratio, .. } = self;
        if expanded <= free_bytes.max(ratio * stored) {
            return Ok(());
        }
        let extent = if ratio > 0 { format!("{ratio} times") } else { format!("{} MiB", free_bytes >> 20) };
        Err(io::Error::other(format!("it expands more than {extent}, which is the limit")))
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

/// Adds what is read to a count that others can watch.
pub struct Counted<R> {
    pub reader: R,
    pub count: Arc<AtomicU64>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        self.count.fetch_add(length as u64, Ordering::Relaxed);
        Ok(length)
    }
}
