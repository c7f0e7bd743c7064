//! Reads the checkpoints of Spoor 0.1.0, which are its structs in postcard, one after another and with no names.
//!
//! The types here are frozen copies of those structs. They are turned into the chunks of version 1 of each section, and
//! never into today's types, so that no later change has to touch this module.

mod blocks;
mod graph;
mod joiner;
mod scorer;
mod stream;

use std::{collections::BTreeMap, io::Read};

use serde::Serialize;
use spoor_records::Time;

use self::{blocks::BlockReader, stream::Stream};
use super::{chunk::Sink, error::CheckpointError};

const DROP_REASONS: [&str; 10] = [
    "seen_by_two_sensors",
    "not_unicast",
    "no_internal_end",
    "unprompted_from_outside",
    "node_limit",
    "edge_limit",
    "live_during_backfill",
    "backfill_after_baseline",
    "newcomer_limit",
    "fan_out_limit",
];

#[derive(Serialize)]
struct Progress {
    model_digest: String,
    last_flow_end: Option<Time>,
    flows: u64,
    drops: BTreeMap<&'static str, u64>,
    backfill: Option<Backfill>,
}

#[derive(Serialize, serde::Deserialize)]
struct Backfill {
    quiet_since: Option<Time>,
}

/// `source` stands after the format number.
pub(super) fn convert(source: &mut dyn Read, sink: &mut Sink) -> Result<(), CheckpointError> {
    let mut blocks = BlockReader::new(source);
    let outcome = convert_state(&mut Stream::new(&mut blocks, sink));
    // Postcard's errors cannot carry the reason why a block was not read.
    blocks.take_failure()?;
    outcome?;
    blocks.finish()
}

fn convert_state(stream: &mut Stream) -> Result<(), CheckpointError> {
    let (model_digest, last_flow_end, flows) = stream.next()?;
    joiner::convert(stream)?;
    graph::convert(stream)?;
    scorer::convert(stream)?;
    let mut drops = BTreeMap::new();
    for (reason, count) in stream.next::<Vec<(usize, u64)>>()? {
        drops.insert(*DROP_REASONS.get(reason).ok_or(CheckpointError::Damaged)?, count);
    }
    let progress = Progress { model_digest, last_flow_end, flows, drops, backfill: stream.next()? };
    stream.durable("progress").document("progress", &progress)
}
