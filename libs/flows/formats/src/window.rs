//! A buffered reader whose unread bytes are always one slice, however long a record is.

use std::io::{self, Read};

const STEP: usize = 256 << 10;

pub struct Window<R> {
    source: R,
    buffer: Vec<u8>,
    position: usize,
    ended: bool,
}

impl<R: Read> Window<R> {
    /// Reads the first bytes, so that the caller can tell the format from them.
    pub fn open(source: R) -> io::Result<Self> {
        let mut window = Self { source, buffer: Vec::new(), position: 0, ended: false };
        window.extend()?;
        Ok(window)
    }

    #[inline]
    pub fn unread(&self) -> &[u8] {
        &self.buffer[self.position..]
    }

    #[inline]
    pub fn consume(&mut self, length: usize) {
        self.position += length;
    }

    /// Whether the unread bytes are all that is left.
    #[inline]
    pub fn ended(&self) -> bool {
        self.ended
    }

    /// At least doubles the unread bytes, so that parsing a long record again after each call stays linear.
    pub fn extend(&mut self) -> io::Result<()> {
        self.buffer.drain(..self.position);
        self.position = 0;
        let wanted = STEP.max(self.buffer.len());
        self.ended = self.source.by_ref().take(wanted as u64).read_to_end(&mut self.buffer)? < wanted;
        Ok(())
    }
}

impl<R: Read> Read for Window<R> {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        if self.unread().is_empty() && !self.ended {
            return self.source.read(target);
        }
        let length = self.unread().read(target)?;
        self.consume(length);
        Ok(length)
    }
}
