//! The stored form of a detector: a name, a format version, a checksum, and the state in postcard.

use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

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
}

pub(crate) fn encode(state: &impl Serialize) -> Vec<u8> {
    let header = [MAGIC.as_slice(), &FORMAT.to_le_bytes()].concat();
    let mut bytes =
        postcard::to_extend(state, header).unwrap_or_else(|error| unreachable!("writing to memory: {error}"));
    bytes.extend(Sha256::digest(&bytes));
    bytes
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, CheckpointError> {
    let (&format, _) = bytes
        .strip_prefix(MAGIC)
        .ok_or(CheckpointError::Foreign)?
        .split_first_chunk()
        .ok_or(CheckpointError::Damaged)?;
    if u32::from_le_bytes(format) != FORMAT {
        return Err(CheckpointError::Format(u32::from_le_bytes(format)));
    }
    let intact = bytes.split_last_chunk::<32>().filter(|(body, checksum)| Sha256::digest(body)[..] == checksum[..]);
    let state = intact.and_then(|(body, _)| body.get(MAGIC.len() + format.len()..));
    state.and_then(|state| postcard::from_bytes(state).ok()).ok_or(CheckpointError::Damaged)
}
