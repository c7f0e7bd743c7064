//! The stored form of a detector: a name, a format version, and the state in postcard, cut into checked blocks.
//!
//! It is written and read as a stream, since a large tenant has no room for a second copy of its state.

mod blocks;
pub(crate) mod raw;

use std::io::{self, Read, Write};

use blocks::{BlockReader, BlockWriter};
use serde::{Serialize, de::DeserializeOwned};

const MAGIC: &[u8; 8] = b"SPOORCKP";
const FORMAT: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum CheckpointError {
    #[error("not a Spoor checkpoint")]
    Foreign,
    #[error("the checkpoint has format {0}, and this Spoor reads format {FORMAT}; upgrade Spoor")]
    Format(u32),
    #[error("the checkpoint is truncated or damaged")]
    Damaged,
    #[error("the checkpoint cannot be read: {0}")]
    Unreadable(io::Error),
}

impl From<io::Error> for CheckpointError {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof { Self::Damaged } else { Self::Unreadable(error) }
    }
}

pub(crate) fn write(state: &impl Serialize, target: &mut dyn Write) -> io::Result<()> {
    target.write_all(&[MAGIC.as_slice(), &FORMAT.to_le_bytes()].concat())?;
    let mut blocks = BlockWriter::new(target);
    let outcome = postcard::serialize_with_flavor(state, &mut blocks);
    blocks.finish()?;
    outcome.map_err(io::Error::other)
}

pub(crate) fn encode(state: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(state, &mut bytes).unwrap_or_else(|error| unreachable!("writing to memory: {error}"));
    bytes
}

pub(crate) fn read<T: DeserializeOwned>(source: &mut dyn Read) -> Result<T, CheckpointError> {
    let (mut magic, mut format) = ([0; MAGIC.len()], [0; 4]);
    source.read_exact(&mut magic)?;
    if magic != *MAGIC {
        return Err(CheckpointError::Foreign);
    }
    source.read_exact(&mut format)?;
    if u32::from_le_bytes(format) != FORMAT {
        return Err(CheckpointError::Format(u32::from_le_bytes(format)));
    }
    let mut blocks = BlockReader::new(source);
    let state = T::deserialize(&mut postcard::Deserializer::from_flavor(&mut blocks));
    blocks.finish()?;
    state.map_err(|_| CheckpointError::Damaged)
}

#[cfg(test)]
mod tests {
    use super::*;

    type State = (Vec<String>, Vec<f32>);

    fn state(items: usize) -> State {
        ((0..items).map(|n| "x".repeat(n % 300)).collect(), (0..items).map(|n| n as f32).collect())
    }

    #[test]
    fn values_that_straddle_blocks_survive() {
        let mut state = state(9000);
        state.0.push("y".repeat(1 << 20));
        assert_eq!(read::<State>(&mut &encode(&state)[..]).unwrap(), state);
    }

    #[test]
    fn any_cut_flipped_or_added_byte_is_noticed() {
        let bytes = encode(&state(20));
        for index in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[index] ^= 0x40;
            assert!(read::<State>(&mut &flipped[..]).is_err() && read::<State>(&mut &bytes[..index]).is_err());
        }
        assert!(matches!(read::<State>(&mut bytes.chain(&[0][..])), Err(CheckpointError::Damaged)));
    }

    #[test]
    fn a_full_disk_is_the_error_that_is_reported() {
        let error = write(&state(9000), &mut &mut vec![0; 300_000][..]).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::WriteZero);
    }
}
