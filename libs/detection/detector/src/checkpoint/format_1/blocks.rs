//! Postcard's output as blocks: a length, the CRC-32 of all data so far, and the data. An empty block ends them.

use std::io::Read;

use crc32fast::Hasher;

use crate::checkpoint::error::CheckpointError;

const BLOCK_BYTES: usize = 256 << 10;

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

    pub fn take_failure(&mut self) -> Result<(), CheckpointError> {
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Checks that the state, the blocks and the source all end here.
    pub fn finish(mut self) -> Result<(), CheckpointError> {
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
