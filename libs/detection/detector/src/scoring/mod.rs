//! Runs the model over the graph: the cheap layer for every changed host, and the rest for those that pass its screen.

mod cache;
mod drift;
mod extremes;
mod head;
mod report;
pub(crate) mod statistics;
pub(crate) mod sweep;

use cache::{Cached, History};
use drift::Drift;
use extremes::Extremes;
use head::Head;
use rayon::prelude::*;
use report::Reports;
use serde::{Deserialize, Serialize};
use spoor_findings::Verdict;
use spoor_model::{
    ModelCard,
    features::{CLASSES, EdgeFeature},
    inference::{Candidates, Embedded, Inference, InferenceError},
    read_behaviours, sigmoid,
};
use spoor_records::Host;
use spoor_settings::DetectionSettings;
use statistics::Statistics;
use sweep::Sweep;

use crate::{
    Names, Snapshot, Watcher,
    clock::DAY,
    graph::{Graph, NodeId},
};

/// A sweep is sent as concurrent requests of this many hosts.
const SLICE: usize = 128;
/// A standing above this makes a host's neighbours worth a closer look.
const SUSPICIOUS: f32 = 0.5;
/// Cheap log-odds from which a host's days stop counting as its habits, and for how long.
const UNLEARNABLE: f32 = 2.0;
const SUSPICION: i64 = 3 * DAY;

/// What one round of scoring needs from outside.
pub(crate) struct Call<'a> {
    pub settings: &'a DetectionSettings,
    pub card: &'a ModelCard,
    pub inference: &'a dyn Inference,
    pub watcher: &'a mut dyn Watcher,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Scorer {
    host_statistics: Statistics,
    /// Of edges that lead outside, and of the others.
    edge_statistics: [Statistics; 2],
    /// By node id.
    cached: Vec<Option<Box<Cached>>>,
    /// Each host's highest cheap log-odds today, by node id.
    peaks: Vec<Option<f32>>,
    pooled: History,
    drift: Drift,
    extremes: Extremes,
    head: Head,
    reports: Reports,
    sweep: Option<Sweep>,
}

impl Scorer {
    /// Scores hosts out of turn, then the paths of any that this makes suspicious.
    pub fn score_now(
        &mut self,
        graph: &mut Graph,
        mut hosts: Vec<NodeId>,
        call: &mut Call,
    ) -> Result<(), InferenceError> {
        while !hosts.is_empty() {
            hosts = self.score(graph, take(graph, &hosts), call)?.1;
        }
        Ok(())
    }

    pub fn apply_verdict(&mut self, verdict: &Verdict) {
        self.head.apply(verdict);
    }

    pub fn only_verdicts(self) -> Self {
        Self { head: self.head, ..Self::default() }
    }

    pub fn refused_verdicts(&self) -> Vec<String> {
        self.head.refused.clone()
    }

    /// Drops what is held against a host.
    pub fn acquit(&mut self, id: NodeId, host: &Host) {
        self.clear(id);
        self.reports.acquit(host);
    }

    fn clear(&mut self, host: NodeId) {
        self.cached.get_mut(host as usize).map(Option::take);
        self.peaks.get_mut(host as usize).map(Option::take);
    }

    pub fn forget(&mut self, nodes: &[NodeId]) {
        nodes.iter().for_each(|&node| self.clear(node));
    }

    /// Embeddings and log-odds belong to the weights that made them.
    pub fn change_model(&mut self) {
        (self.cached, self.peaks, self.pooled, self.drift) = Default::default();
        self.sweep.iter_mut().for_each(|sweep| sweep.embeddings = Default::default());
    }

    /// Returns the first layer's answers, and the hosts to look at again because of them.
    fn score(
        &mut self,
        graph: &mut Graph,
        mut snapshots: Vec<Snapshot>,
        call: &mut Call,
    ) -> Result<(Vec<Embedded>, Vec<NodeId>), InferenceError> {
        if self.host_statistics.mean.is_empty() {
            self.host_statistics.update(snapshots.iter().flat_map(|s| (0..s.len()).map(|row| s.host_row(row))));
        }
        for snapshot in &mut snapshots {
            (snapshot.graph.mean, snapshot.graph.deviation) =
                (self.host_statistics.mean.clone(), self.host_statistics.deviation());
        }
        let inference = call.inference;
        let embedded =
            snapshots.par_iter().map(|snapshot| inference.embed(&snapshot.graph)).collect::<Result<Vec<_>, _>>()?;

        let mut roused = Vec::new();
        for (snapshot, embedded) in snapshots.iter().zip(&embedded) {
            call.watcher.embedded(Names(graph), snapshot, embedded);
            self.remember(graph, snapshot, embedded, call.card, &mut roused);
        }
        let shortlists: Vec<(Snapshot, Candidates)> = snapshots
            .iter()
            .zip(&embedded)
            .filter_map(|(snapshot, embedded)| self.shortlist(graph, snapshot, embedded, call.card))
            .collect();
        let scored =
            shortlists.par_iter().map(|(_, candidates)| inference.score(candidates)).collect::<Result<Vec<_>, _>>()?;
        for ((snapshot, candidates), scored) in shortlists.iter().zip(&scored) {
            call.watcher.scored(Names(graph), snapshot, candidates, scored);
            self.report(graph, snapshot, scored, call)?;
        }
        Ok((embedded, roused))
    }

    fn remember(
        &mut self,
        graph: &mut Graph,
        snapshot: &Snapshot,
        embedded: &Embedded,
        card: &ModelCard,
        roused: &mut Vec<NodeId>,
    ) {
        let clock = graph.clock;
        for cached in snapshot.hosts.iter().filter_map(|&host| self.cached.get(host as usize)?.as_deref()) {
            std::hint::black_box(cached.glance());
        }
        for (row, (&host, embedding)) in
            snapshot.hosts.iter().zip(embedded.embeddings.chunks_exact(card.shape.graph_width)).enumerate()
        {
            let mut logit = embedded.screen[row];
            let mut belief = [0.0; CLASSES];
            if logit > card.operating.screen {
                let (mut strongest, mut dismissal) = (f32::MIN, 0.0);
                for edge in snapshot.span(row) {
                    let (hostile, behaviour) =
                        read_behaviours(&embedded.behaviours[edge * CLASSES..], snapshot.edge_row(edge));
                    let dismissed = self.head.dismissal(snapshot.edge_row(edge));
                    let class = &mut belief[1 + behaviour as usize];
                    *class = f32::max(*class, sigmoid(hostile - dismissed - UNLEARNABLE));
                    if hostile > strongest {
                        (strongest, dismissal) = (hostile, dismissed);
                    }
                }
                logit -= dismissal;
                belief[0] = sigmoid(logit - UNLEARNABLE);
            }

            let slot = host as usize;
            if self.cached.len() <= slot {
                self.cached.resize_with(slot + 1, || None);
                self.peaks.resize(slot + 1, None);
            }
            self.peaks[slot] = Some(self.peaks[slot].map_or(logit, |peak| peak.max(logit)));
            let cached = self.cached[slot].get_or_insert_default();
            let newly_suspicious = belief[0] > SUSPICIOUS && cached.standing(clock.step)[0] <= SUSPICIOUS;
            cached.update(clock.step, embedding, belief);

            let Some(profile) = graph.profile_mut(host).filter(|_| belief[0] > SUSPICIOUS) else { continue };
            profile.suspect_until = profile.suspect_until.max(Some(clock.now + SUSPICION));
            if newly_suspicious {
                graph.mark_associates(host, roused);
            }
        }
    }

    /// The hosts that go on to the second layer and the temporal encoder, with what is cached about them.
    fn shortlist(
        &self,
        graph: &Graph,
        snapshot: &Snapshot,
        embedded: &Embedded,
        card: &ModelCard,
    ) -> Option<(Snapshot, Candidates)> {
        let (step, shape) = (graph.clock.step, card.shape);
        let cached = |node: NodeId| self.cached.get(node as usize).and_then(Option::as_deref);
        let suspicious = |node| cached(node).is_some_and(|cached| cached.standing(step)[0] > SUSPICIOUS);
        let other_end = |snapshot: &Snapshot, row: usize, edge: usize| {
            graph.edges[snapshot.edges[edge]].key.other_end(snapshot.hosts[row])
        };
        let passes = |&row: &usize| {
            // The screen is lower for a host that is already suspicious, or shares a recent hop with one.
            let hop_with_suspect = |edge| {
                snapshot.edge_row(edge)[EdgeFeature::IsHop as usize] > 0.0 && suspicious(other_end(snapshot, row, edge))
            };
            let logit = embedded.screen[row];
            logit > card.operating.screen
                || logit > card.operating.screen - 6.0
                    && (suspicious(snapshot.hosts[row]) || snapshot.span(row).any(hop_with_suspect))
                || snapshot
                    .span(row)
                    .map(|edge| snapshot.edge_row(edge))
                    .any(|edge| self.head.recognises(edge) || self.is_strange(graph, edge))
        };
        let rows: Vec<usize> = (0..snapshot.len()).filter(passes).collect();
        if rows.is_empty() {
            return None;
        }

        let chosen = snapshot.select(rows);
        let mut candidates = Candidates { graph: chosen.graph.clone(), ..Candidates::default() };
        // The open step's pooled embedding is not known until its sweep ends, so the sequence runs one step behind.
        self.pooled.write(step - 1, shape.graph_width, &mut candidates.pooled);
        for (row, &host) in chosen.hosts.iter().enumerate() {
            let own = cached(host)?;
            own.write_state(step, &mut candidates.own);
            own.history.write(step, shape.graph_width, &mut candidates.history);
            for edge in chosen.span(row) {
                match cached(other_end(&chosen, row, edge)) {
                    Some(neighbour) => neighbour.write_state(step, &mut candidates.neighbours),
                    None => candidates.neighbours.resize(candidates.neighbours.len() + shape.state_width(), 0.0),
                }
            }
        }
        Some((chosen, candidates))
    }
}

fn take(graph: &Graph, hosts: &[NodeId]) -> Vec<Snapshot> {
    let slice = |hosts: &[NodeId]| {
        let mut snapshot = Snapshot::default();
        snapshot.add(graph, hosts);
        snapshot
    };
    hosts.par_chunks(SLICE).map(slice).filter(|snapshot| !snapshot.is_empty()).collect()
}
