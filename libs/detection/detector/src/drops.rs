use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Why a record did not reach the graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Dropped {
    Duplicate,
    NotUnicast,
    NoInternalEnd,
    Unprompted,
    NodeLimit,
    EdgeLimit,
    DuringBackfill,
    LateBackfill,
    NewcomerLimit,
    FanOutLimit,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Drops(BTreeMap<Dropped, u64>);

impl Drops {
    pub fn count(&mut self, reason: Dropped) {
        *self.0.entry(reason).or_default() += 1;
    }

    pub fn by_name(&self) -> BTreeMap<String, u64> {
        let name = |reason| match reason {
            Dropped::Duplicate => "seen_by_two_sensors",
            Dropped::NotUnicast => "not_unicast",
            Dropped::NoInternalEnd => "no_internal_end",
            Dropped::Unprompted => "unprompted_from_outside",
            Dropped::NodeLimit => "node_limit",
            Dropped::EdgeLimit => "edge_limit",
            Dropped::NewcomerLimit => "newcomer_limit",
            Dropped::FanOutLimit => "fan_out_limit",
            Dropped::DuringBackfill => "live_during_backfill",
            Dropped::LateBackfill => "backfill_after_baseline",
        };
        self.0.iter().map(|(&reason, &count)| (name(reason).to_owned(), count)).collect()
    }
}
