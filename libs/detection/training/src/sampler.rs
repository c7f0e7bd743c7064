//! Chooses which snapshots become examples.
//!
//! Nearly all are plainly harmless, so those are kept by how hostile the current model finds them. One incident lasts
//! for hundreds of snapshots, so each host's are thinned as its day goes on, hostile or not.

use std::net::IpAddr;

use foldhash::HashMap;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use spoor_detector::{Identities, Snapshot, Watcher};
use spoor_findings::{Behaviour, Finding};
use spoor_model::{
    Shape,
    fit::{EdgeLabel, Example, Part},
    inference::{Candidates, Embedded, Scored},
    sigmoid,
};

use crate::labels::Labels;

/// Snapshots of one host, day and kind that are all kept. Later ones are kept ever more rarely, so that a
/// short incident counts nearly as much as a long one.
const UNTHINNED: f32 = 4.0;

pub(crate) struct Sampler {
    labels: Labels,
    part: Part,
    shape: Shape,
    /// The chance of keeping a harmless snapshot that the model finds harmless.
    ordinary: f32,
    /// The model has been trained, so its scores mean something.
    mining: bool,
    rng: Xoshiro256PlusPlus,
    seen: HashMap<(IpAddr, i64, usize), f32>,
    pub examples: Vec<Example>,
}

impl Sampler {
    pub fn new(labels: Labels, part: Part, shape: Shape, ordinary: f32, mining: bool, seed: u64) -> Self {
        let rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        Self { labels, part, shape, ordinary, mining, rng, seen: HashMap::default(), examples: Vec::new() }
    }

    /// Whether the host is hostile, and its edges' labels, if this snapshot is to be kept.
    fn choose(
        &mut self,
        identities: Identities,
        snapshot: &Snapshot,
        row: usize,
        logit: f32,
    ) -> Option<(bool, Vec<EdgeLabel>)> {
        let (host, now) = (identities.host(snapshot, row).address, identities.time());
        let clean = self.labels.is_clean(host, now);
        let interest = match (clean, self.part) {
            (true, Part::First) if self.mining => (8.0 * sigmoid(logit)).min(1.0),
            (true, Part::First) => 0.0,
            _ => 1.0,
        };
        let ordinary = clean && self.rng.random::<f32>() < self.ordinary;
        if !ordinary && self.rng.random::<f32>() >= interest {
            return None;
        }

        let edges: Vec<EdgeLabel> =
            snapshot.span(row).map(|edge| self.labels.edge(host, identities.edge(snapshot, edge), now)).collect();
        let behaviours = edges
            .iter()
            .filter_map(|label| if let EdgeLabel::Hostile(behaviour) = label { Some(*behaviour) } else { None });
        let kinds = behaviours.fold(0, |kinds, behaviour| kinds | 1 << behaviour as usize);
        // Told only who the victims were, it takes the moments that already look worst as the ones that matter.
        let suspected =
            !self.labels.has_edges() && self.mining && logit > -2.0 && self.labels.is_under_attack(host, now);
        let hostile = kinds != 0 || suspected;
        // A victim between attacks is kept only for the second layer, which must learn not to blame its other edges.
        if !clean && !hostile && (self.part == Part::First || edges.contains(&EdgeLabel::Unknown)) {
            return None;
        }
        let seen = self.seen.entry((host, now.0 / 86_400_000_000, kinds)).or_default();
        *seen += f32::from(!ordinary);
        // A hop stays in view for two days and has two ends, so it would otherwise outnumber everything else.
        let weight = if kinds == 1 << Behaviour::LateralMovement as usize { 0.7 } else { 1.0 };
        (ordinary || self.rng.random::<f32>() < weight * (UNTHINNED / *seen).powf(1.5)).then_some((hostile, edges))
    }
}

impl Watcher for Sampler {
    fn finding(&mut self, _: Finding) {}

    fn embedded(&mut self, identities: Identities, snapshot: &Snapshot, embedded: &Embedded) {
        if self.part != Part::First {
            return;
        }
        for row in 0..snapshot.len() {
            if let Some((hostile, edges)) = self.choose(identities, snapshot, row, embedded.screen[row]) {
                let input = Candidates { graph: snapshot.select([row]).graph, ..Candidates::default() };
                self.examples.push(Example { input, hostile, edges });
            }
        }
    }

    fn scored(&mut self, identities: Identities, snapshot: &Snapshot, candidates: &Candidates, scored: &Scored) {
        if self.part != Part::Rest {
            return;
        }
        let (state, sequence) = (self.shape.state_width(), Shape::STEPS * self.shape.graph_width);
        for row in 0..snapshot.len() {
            if let Some((hostile, edges)) = self.choose(identities, snapshot, row, scored.logits[row]) {
                let span = snapshot.span(row);
                let input = Candidates {
                    graph: snapshot.select([row]).graph,
                    own: candidates.own[row * state..][..state].to_vec(),
                    neighbours: candidates.neighbours[span.start * state..span.end * state].to_vec(),
                    history: candidates.history[row * sequence..][..sequence].to_vec(),
                    pooled: candidates.pooled.clone(),
                };
                self.examples.push(Example { input, hostile, edges });
            }
        }
    }
}
