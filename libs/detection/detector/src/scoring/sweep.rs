//! Scores every host that was active in a step, without holding up the flows that follow it.
//!
//! The hosts go in waves, each a set of concurrent requests. Between waves the stream moves on, and notable changes
//! are scored at once. A host's features are taken before a flow of the next step can change it. A wave goes when that
//! has filled it, or when its moment in event time comes, so the order of everything depends on the stream alone.

use serde::{Deserialize, Serialize};
use spoor_model::{features::EdgeFeature, inference::InferenceError};
use spoor_records::Host;

use super::{Call, SLICE, Scorer, statistics::Sums, take};
use crate::{
    Snapshot,
    clock::{Millis, SECOND, STEPS_PER_DAY},
    graph::{Graph, Moment, NodeId},
};

/// The slices of a wave, which are out at once. More would lengthen the wait behind it, and take more memory.
pub const CONCURRENT_SLICES: usize = 8;
const WAVE: usize = CONCURRENT_SLICES * SLICE;
const LONGEST_PAUSE: Millis = SECOND;
/// Every sweep is over this long after its step.
pub(crate) const SWEEP_SPAN: Millis = 29 * SECOND;

#[derive(Serialize, Deserialize)]
pub(super) struct Sweep {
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
    due: Millis,
    features: Sums,
    pub embeddings: Sums,
}

impl Sweep {
    /// Whether the host is in this sweep and has not been taken yet. From now on, it has.
    fn claim(&self, graph: &mut Graph, host: NodeId) -> bool {
        graph.profile_mut(host).is_some_and(|profile| profile.claim_for_sweep(self.moment.step()))
    }

    fn fill_wave(&mut self, graph: &mut Graph) -> Vec<Snapshot> {
        let (room, mut hosts) = (WAVE.saturating_sub(std::mem::take(&mut self.early_hosts)), Vec::new());
        while hosts.len() < room
            && let Some(host) = self.hosts.pop()
        {
            hosts.extend(self.claim(graph, host).then_some(host));
        }
        let mut snapshots = std::mem::take(&mut self.early);
        snapshots.retain(|snapshot| !snapshot.is_empty());
        snapshots.extend(graph.as_of(self.moment, |graph| take(graph, &hosts)));
        snapshots
    }
}

impl Scorer {
    /// Its first wave is due at once.
    pub fn begin_sweep(&mut self, graph: &mut Graph) {
        let mut hosts = std::mem::take(&mut graph.active_hosts);
        hosts.reverse();
        let waves = hosts.len().div_ceil(WAVE).max(1);
        self.sweep = Some(Sweep {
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
        });
    }

    /// When the next wave must go, if a sweep is under way.
    #[inline]
    pub fn wave_due(&self) -> Option<Millis> {
        self.sweep.as_ref().map(|sweep| sweep.due)
    }

    /// Takes the features of a host that is about to change, if the sweep still needs them.
    pub fn preserve(&mut self, graph: &mut Graph, host: NodeId) {
        let Some(sweep) = self.sweep.as_mut().filter(|sweep| sweep.claim(graph, host)) else { return };
        let snapshot = match sweep.early.last_mut().filter(|snapshot| snapshot.len() < SLICE) {
            Some(snapshot) => snapshot,
            None => sweep.early.push_mut(Snapshot::default()),
        };
        graph.as_of(sweep.moment, |graph| snapshot.add(graph, &[host]));
        sweep.early_hosts += 1;
        if sweep.early_hosts >= WAVE {
            sweep.due = graph.clock.now;
        }
    }

    /// Scores the next wave. Returns whether it was the last.
    pub fn wave(&mut self, graph: &mut Graph, call: &mut Call) -> Result<bool, InferenceError> {
        let Some(mut sweep) = self.sweep.take() else { return Ok(false) };
        let snapshots = sweep.fill_wave(graph);
        (sweep.waves_left, sweep.due) = (sweep.waves_left - 1, graph.clock.now + sweep.pause);
        self.learn(graph, &snapshots, &mut sweep);

        // What the model says belongs to the step that was swept, though findings bear the present time.
        let open_step = std::mem::replace(&mut graph.clock.step, sweep.moment.step());
        let (embedded, roused) = self.score(graph, snapshots, call)?;
        graph.clock.step = open_step;
        let width = call.card.shape.graph_width;
        sweep.embeddings.add(embedded.iter().flat_map(|embedded| embedded.embeddings.chunks_exact(width)));

        let is_last = sweep.waves_left == 0;
        if is_last {
            let mut pooled: Vec<f32> = sweep.embeddings.mean().collect();
            pooled.resize(width, 0.0);
            self.pooled.put(sweep.moment.step(), &pooled);
            if i64::from(graph.clock.observed_steps + 1) % STEPS_PER_DAY == 0 {
                self.extremes.close_day();
                self.drift.close_day(self.peaks.iter_mut().filter_map(Option::take));
            }
        } else {
            self.sweep = Some(sweep);
        }
        self.score_now(graph, roused, call).map(|()| is_last)
    }

    /// Updates what is normal for this tenant, from the hosts that are not under suspicion.
    fn learn(&mut self, graph: &Graph, snapshots: &[Snapshot], sweep: &mut Sweep) {
        let is_trusted = |&(snapshot, row): &(&Snapshot, usize)| {
            graph.profile(snapshot.hosts[row]).is_some_and(|profile| !profile.is_suspect(graph.clock.now))
        };
        let rows = snapshots.iter().flat_map(|snapshot| (0..snapshot.len()).map(move |row| (snapshot, row)));
        let hosts: Vec<_> = rows.filter(is_trusted).collect();
        sweep.features.add(hosts.iter().map(|&(snapshot, row)| snapshot.host_row(row)));
        if sweep.waves_left == 0 {
            self.host_statistics.blend(&sweep.features);
        }
        for &(snapshot, row) in &hosts {
            snapshot.span(row).for_each(|edge| self.extremes.note(snapshot.edge_row(edge)));
        }
        if sweep.waves_left != sweep.sampled_wave {
            return;
        }

        // Edge statistics only explain and guard, so a rotating sample of hosts is enough.
        let start = (graph.clock.observed_steps as usize).wrapping_mul(7919) % hosts.len().max(1);
        let sample: Vec<(Host, &[f32])> = (hosts.iter().cycle().skip(start).take(hosts.len().min(16)))
            .flat_map(|&(s, row)| s.span(row).map(move |edge| (graph.nodes[s.hosts[row]].host, s.edge_row(edge))))
            .collect();
        for (inside, statistics) in self.edge_statistics.iter_mut().enumerate() {
            let edges = sample.iter().map(|&(_, edge)| edge);
            statistics.update(edges.filter(|edge| edge[EdgeFeature::ToOutside as usize] != inside as f32));
        }
        // The edges most like an attack are the ones worth retaining: rare peers first.
        let rarest = sample.iter().min_by_key(|(_, edge)| edge[EdgeFeature::PeerClients as usize].to_bits());
        sample.first().into_iter().chain(rarest).for_each(|&(host, edge)| self.head.retain(host, edge));
    }
}
