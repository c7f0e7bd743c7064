//! What the forwarder stores and sends: compressed batches of flows, each behind its length.
//!
//! A frame is a big-endian length of four bytes, and then that much zstd data with a checksum. The [`FlowBatch`] inside
//! begins with its format version, so one spool may hold frames of several releases.

use std::io;

use spoor_records::{DamagedBatch, Flow, FlowBatch};

/// Under the 1 MiB that ingress controllers accept by default.
pub const MAX_BYTES: usize = 1_000_000;
pub const MAX_FLOWS: usize = 100_000;
/// [`FlowBatch::MAX_FLOWS`] of the widest records.
const MAX_BATCH_BYTES: usize = 1 << 20;

/// A batch as it is appended to a segment.
pub fn frame(batch: &FlowBatch) -> io::Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(1)?;
    compressor.include_checksum(true)?;
    let compressed = compressor.compress(batch.as_bytes())?;
    Ok([&(compressed.len() as u32).to_be_bytes()[..], &compressed].concat())
}

/// Takes one frame off the front, if it is whole and its checksum holds.
fn next_batch(segment: &mut &[u8]) -> Option<Vec<u8>> {
    let (length, rest) = segment.split_first_chunk()?;
    let (compressed, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    let batch = zstd::bulk::decompress(compressed, MAX_BATCH_BYTES).ok().filter(|batch| !batch.is_empty())?;
    *segment = rest;
    Some(batch)
}

/// The length of the segment without whatever a crash left half written.
pub fn sound_length(segment: &[u8]) -> usize {
    let mut rest = segment;
    while next_batch(&mut rest).is_some() {}
    segment.len() - rest.len()
}

#[derive(Debug, thiserror::Error)]
pub enum BadSegment {
    #[error("the body is not a segment from `spoor forward`, or it is damaged")]
    Damaged,
    #[error("the segment holds more than {MAX_FLOWS} flows")]
    TooManyFlows,
    #[error(transparent)]
    Batch(#[from] DamagedBatch),
}

pub fn decode(mut segment: &[u8]) -> Result<Vec<Flow>, BadSegment> {
    let mut flows = Vec::new();
    while !segment.is_empty() {
        let batch = next_batch(&mut segment).ok_or(BadSegment::Damaged)?;
        flows.append(&mut FlowBatch::decode(&batch)?);
        if flows.len() > MAX_FLOWS {
            return Err(BadSegment::TooManyFlows);
        }
    }
    Ok(flows)
}
