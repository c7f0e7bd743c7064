//! The connections that were seen lately, and the halves that wait for their other direction.

use std::collections::BTreeMap;

use serde::Serialize;
use spoor_records::{Flow, format_1};

use super::stream::Stream;
use crate::checkpoint::error::CheckpointError;

const CLIENT_RULES: [&str; 7] =
    ["earlier_slice", "only_sender", "stated", "syn_without_ack", "earlier_start", "known_service", "port_order"];

#[derive(Serialize)]
struct Totals {
    rotated: i64,
    first_ticket: u32,
    joined_share: f32,
    client_rules: BTreeMap<&'static str, u64>,
}

pub(super) fn convert(stream: &mut Stream) -> Result<(), CheckpointError> {
    stream.rebuildable("joiner");
    for generation in ["current", "previous", "long"] {
        stream.copy_raw_map(generation, "Key", "Connection")?;
    }
    let rotated = stream.next()?;
    stream.batches(|stream, batch: Vec<Option<(i64, format_1::Flow)>>, _| {
        let halves: Vec<Option<(i64, Flow)>> =
            batch.into_iter().map(|half| half.map(|(deadline, flow)| (deadline, flow.into()))).collect();
        stream.writer().table("waiting", halves.iter().map(|half| ((), half)))
    })?;
    let (first_ticket, joined_share, counts): (_, _, [u64; CLIENT_RULES.len()]) = stream.next()?;
    let client_rules = CLIENT_RULES.into_iter().zip(counts).collect();
    stream.document("totals", &Totals { rotated, first_ticket, joined_share, client_rules })
}
