//! Postcard's output as blocks: a length, the CRC-32 of all data so far, and the data. An empty block ends them.

use std::io::{self, Read, Write};

use crc32fast::Hasher;

use super::CheckpointError;

/// Small enough to stay in the processor's cache from encoding to the checksum and the write.
const BLOCK_BYTES: usize = 256 << 10;
const HEAD_BYTES: usize = 8;

pub(super) struct BlockWriter<'a> {
    target: &'a mut dyn Write,
    /// Starts with room for its head.
    block: Vec<u8>,
    checksum: Hasher,
    /// Postcard's own error has no room for it.
    failure: Option<io::Error>,
}

impl<'a> BlockWriter<'a> {
    pub fn new(target: &'a mut dyn Write) -> Self {
        Self { target, block: vec![0; HEAD_BYTES], checksum: Hasher::new(), failure: None }
    }

    fn seal(&mut self) -> io::Result<()> {
        let (head, data) = self.block.split_at_mut(HEAD_BYTES);
        self.checksum.update(data);
        head.copy_from_slice(
            [data.len() as u32, self.checksum.clone().finalize()].map(u32::to_le_bytes).as_flattened(),
        );
        self.target.write_all(&self.block)?;
        self.block.truncate(HEAD_BYTES);
        Ok(())
    }

    #[cold]
    fn overflow(&mut self, mut data: &[u8]) -> postcard::Result<()> {
        while let Some(fits) = data.split_off(..HEAD_BYTES + BLOCK_BYTES - self.block.len()) {
            self.block.extend_from_slice(fits);
            if let Err(error) = self.seal() {
                self.failure = Some(error);
                return Err(postcard::Error::SerializeBufferFull);
            }
        }
        self.block.extend_from_slice(data);
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.failure.take().map_or(Ok(()), Err)?;
        if self.block.len() > HEAD_BYTES {
            self.seal()?;
        }
        self.seal()
    }
}

impl postcard::ser_flavors::Flavor for &mut BlockWriter<'_> {
    type Output = ();

    #[inline(always)]
    fn try_extend(&mut self, data: &[u8]) -> postcard::Result<()> {
        if self.block.len() + data.len() >= HEAD_BYTES + BLOCK_BYTES {
            return self.overflow(data);
        }
        self.block.extend_from_slice(data);
        Ok(())
    }

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

/// Gives out no byte before it has been checked.
pub(super) struct BlockReader<'a> {
    source: &'a mut dyn Read,
    data: Vec<u8>,
    taken: usize,
    checksum: Hasher,
    failure: Option<CheckpointError>,
}

impl<'a> BlockReader<'a> {
    pub fn new(source: &'a mut dyn Read) -> Self {
        Self { source, data: Vec::new(), taken: 0, checksum: Hasher::new(), failure: None }
    }

    /// Adds the next block to what is left of the last, and returns its length.
    fn load(&mut self) -> Result<usize, CheckpointError> {
        let mut head = [[0; 4]; 2];
        self.source.read_exact(head.as_flattened_mut())?;
        let [length, checksum] = head.map(u32::from_le_bytes);
        if length as usize > BLOCK_BYTES {
            return Err(CheckpointError::Damaged);
        }
        self.data.drain(..std::mem::take(&mut self.taken));
        let left = self.data.len();
        self.data.resize(left + length as usize, 0);
        self.source.read_exact(&mut self.data[left..])?;
        self.checksum.update(&self.data[left..]);
        if self.checksum.clone().finalize() == checksum { Ok(length as usize) } else { Err(CheckpointError::Damaged) }
    }

    #[cold]
    fn gather(&mut self, count: usize) -> postcard::Result<()> {
        while self.data.len() - self.taken < count {
            if let outcome @ (Ok(0) | Err(_)) = self.load() {
                self.failure = Some(outcome.err().unwrap_or(CheckpointError::Damaged));
                return Err(postcard::Error::DeserializeUnexpectedEnd);
            }
        }
        Ok(())
    }

    /// Checks that the state, the blocks and the source all end here.
    pub fn finish(mut self) -> Result<(), CheckpointError> {
        self.failure.take().map_or(Ok(()), Err)?;
        let ended = self.taken == self.data.len() && self.load()? == 0 && self.source.read(&mut [0])? == 0;
        if ended { Ok(()) } else { Err(CheckpointError::Damaged) }
    }
}

impl<'de> postcard::de_flavors::Flavor<'de> for &'de mut BlockReader<'_> {
    type Remainder = ();
    type Source = ();

    #[inline(always)]
    fn pop(&mut self) -> postcard::Result<u8> {
        Ok(self.try_take_n_temp(1)?[0])
    }

    /// The state borrows nothing.
    fn try_take_n(&mut self, _: usize) -> postcard::Result<&'de [u8]> {
        Err(postcard::Error::WontImplement)
    }

    #[inline(always)]
    fn try_take_n_temp<'a>(&'a mut self, count: usize) -> postcard::Result<&'a [u8]>
    where
        'de: 'a,
    {
        if self.data.len() - self.taken < count {
            self.gather(count)?;
        }
        self.taken += count;
        Ok(&self.data[self.taken - count..self.taken])
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
