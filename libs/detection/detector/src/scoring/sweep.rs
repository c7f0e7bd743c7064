//! Scores every host that was active in a step, without holding up the flows that follow it.
//!
//! The hosts go in waves, each a set of concurrent requests. Between waves the stream moves on, and notable changes
//! are scored at once. A host's features are taken before a flow of the next step can change it. A wave goes when that
//! has filled it, or when its moment in event time comes, so the order of everything depends on the stream alone.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::statistics::{HostSums, Sums};
use crate::{
    checkpoint::{CheckpointError, Chunk, SectionWriter, Stored},
    clock::{Millis, SECOND},
    features::Snapshot,
    graph::{Graph, Moment},
    ids::NodeId,
};

/// The hosts in one request to the model.
const SLICE: usize = 128;
/// The slices of a wave, which are out at once. More would lengthen the wait behind it, and take more memory.
pub const CONCURRENT_SLICES: usize = 8;
const WAVE: usize = CONCURRENT_SLICES * SLICE;
const LONGEST_PAUSE: Millis = SECOND;
/// Every sweep is over this long after its step.
pub(crate) const SWEEP_SPAN: Millis = 29 * SECOND;

#[derive(Serialize, Deserialize)]
pub(crate) struct Sweep {
    /// The end of the step.
    moment: Moment,
    /// Those that may still have to be taken, the next one last.
    hosts: Vec<NodeId>,
    /// Hosts taken for the next wave, and how many.
    early: Vec<Snapshot>,
    early_hosts: usize,
    waves_left: usize,
    /// The wave, counted from the last, that lends its edges to the tenant's statistics.
    sampled_wave: usize,
    pause: Millis,
    pub(super) due: Millis,
    #[serde(with = "HostSums")]
    pub(super) features: Sums,
    pub(super) embeddings: Sums,
}

impl Sweep {
    /// Takes over the graph's list of the hosts that were active in the step.
    pub(super) fn new(graph: &mut Graph) -> Self {
        let mut hosts = std::mem::take(&mut graph.active_hosts);
        hosts.reverse();
        let waves = hosts.len().div_ceil(WAVE).max(1);
        Self {
            moment: graph.moment(),
            hosts,
            early: Vec::new(),
            early_hosts: 0,
            waves_left: waves,
            sampled_wave: graph.clock.observed_steps as usize % waves,
            pause: LONGEST_PAUSE.min(SWEEP_SPAN / waves as Millis),
            due: graph.clock.now,
            features: Sums::default(),
            embeddings: Sums::default(),
        }
    }

    pub(super) fn step(&self) -> i64 {
        self.moment.step()
    }

    pub(super) fn is_over(&self) -> bool {
        self.waves_left == 0
    }

    pub(super) fn is_at_sampled_wave(&self) -> bool {
        self.waves_left == self.sampled_wave
    }

    /// Whether the host is in this sweep and has not been taken yet. From now on, it has.
    fn claim(&self, graph: &mut Graph, host: NodeId) -> bool {
        graph.profile_mut(host).is_some_and(|profile| profile.claim_for_sweep(self.step()))
    }

    /// Takes a host's features for the next wave, unless the sweep does not need them.
    pub(super) fn take_early(&mut self, graph: &mut Graph, host: NodeId) {
        if !self.claim(graph, host) {
            return;
        }
        let snapshot = match self.early.last_mut().filter(|snapshot| snapshot.len() < SLICE) {
            Some(snapshot) => snapshot,
            None => self.early.push_mut(Snapshot::default()),
        };
        graph.as_of(self.moment, |graph| snapshot.add(graph, &[host]));
        self.early_hosts += 1;
        if self.early_hosts >= WAVE {
            self.due = graph.clock.now;
        }
    }

    /// The hosts that were taken early, and as many more as fill the wave.
    pub(super) fn next_wave(&mut self, graph: &mut Graph) -> Vec<Snapshot> {
        let mut hosts = Vec::new();
        while self.early_hosts + hosts.len() < WAVE
            && let Some(host) = self.hosts.pop()
        {
            if self.claim(graph, host) {
                hosts.push(host);
            }
        }
        let mut snapshots = std::mem::take(&mut self.early);
        snapshots.retain(|snapshot| !snapshot.is_empty());
        snapshots.extend(graph.as_of(self.moment, |graph| take_snapshots(graph, &hosts)));
        self.early_hosts = 0;
        self.waves_left -= 1;
        self.due = graph.clock.now + self.pause;
        snapshots
    }
}

/// One snapshot for each slice of the hosts.
pub(super) fn take_snapshots(graph: &Graph, hosts: &[NodeId]) -> Vec<Snapshot> {
    let take_slice = |hosts: &[NodeId]| {
        let mut snapshot = Snapshot::default();
        snapshot.add(graph, hosts);
        snapshot
    };
    hosts.par_chunks(SLICE).map(take_slice).filter(|snapshot| !snapshot.is_empty()).collect()
}

impl Stored for Option<Sweep> {
    fn write(&self, section: &mut SectionWriter) -> Result<(), CheckpointError> {
        section.document("sweep", self)
    }

    fn read(&mut self, chunk: Chunk) -> Result<(), CheckpointError> {
        chunk.read_whole("sweep", self)
    }
}
