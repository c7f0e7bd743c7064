//! The tenant's head: what analysts' verdicts add to the base model's log-odds for an edge.
//!
//! It reads raw features, so it outlives any change of weights. It is refitted from all verdicts whenever one changes,
//! so undoing a verdict leaves no trace of it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};
use spoor_findings::{Judgement, Verdict};
use spoor_model::{features::EdgeFeature as F, sigmoid};
use spoor_records::Host;

const MAX_VERDICTS: usize = 1000;
const MAX_PATTERNS_PER_VERDICT: usize = 32;
const MAX_RETAINED: usize = 4000;
const MIN_RETAINED: usize = 200;
/// Log-odds that one dismissal takes from an identical edge. One silences a marginal alert; three silence any.
const DISMISSAL: f32 = 8.0;

/// What stays the same while a pattern recurs, each with the difference at which two edges stop looking alike.
const SIGNATURE: [(F, f32); 7] = [
    (F::Period, 0.08),
    (F::SentSize, 0.15),
    (F::ReceivedSize, 0.2),
    (F::Unanswered, 0.4),
    (F::MeanDuration, 0.3),
    (F::Jitter, 0.9),
    (F::HopPathSources, 0.5),
];

/// From 1 for the same kind of traffic to 0.
pub(super) fn likeness(a: &[f32], b: &[f32]) -> f32 {
    let same = |feature: usize| a[feature] == b[feature];
    if !(F::Web as usize..=F::NoPorts as usize).chain(F::ToOutside as usize..=F::FromInside as usize).all(same) {
        return 0.0;
    }
    let distance: f32 = SIGNATURE.iter().map(|&(f, scale)| ((a[f as usize] - b[f as usize]) / scale).powi(2)).sum();
    (-0.25 * distance * distance).exp()
}

/// Tells the edges of confirmed intrusions of one kind from the tenant's ordinary ones.
#[derive(Serialize, Deserialize)]
struct Recogniser {
    confirmed: Vec<Vec<f32>>,
    weights: Vec<f32>,
    threshold: f32,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Head {
    verdicts: BTreeMap<String, (Judgement, Vec<Vec<f32>>)>,
    arrival: VecDeque<String>,
    /// A sample of the edges of hosts that were never under suspicion.
    retained: VecDeque<(Host, Vec<f32>)>,
    /// The hosts of each confirmed intrusion. What was retained of them was not ordinary after all.
    victims: BTreeMap<String, Vec<Host>>,
    dismissed: Vec<Vec<Vec<f32>>>,
    recognisers: Vec<Recogniser>,
    pub refused: Vec<String>,
}

impl Head {
    pub fn retain(&mut self, host: Host, ordinary_edge: &[f32]) {
        self.retained.push_back((host, ordinary_edge.to_vec()));
        self.retained.drain(..self.retained.len().saturating_sub(MAX_RETAINED));
    }

    pub fn apply(&mut self, verdict: &Verdict) {
        self.arrival.retain(|id| *id != verdict.id);
        self.verdicts.remove(&verdict.id);
        if let Some(judgement) = verdict.judgement {
            let edges = verdict.edges.project(F::NAMES).into_iter();
            let edges = edges.filter(|edge| edge.iter().all(|x| x.is_finite())).take(MAX_PATTERNS_PER_VERDICT);
            self.verdicts.insert(verdict.id.clone(), (judgement, edges.collect()));
            self.arrival.push_back(verdict.id.clone());
        }
        for oldest in self.arrival.drain(..self.arrival.len().saturating_sub(MAX_VERDICTS)) {
            self.verdicts.remove(&oldest);
        }
        self.victims.insert(verdict.id.clone(), verdict.hosts.clone());
        self.victims
            .retain(|id, _| self.verdicts.get(id).is_some_and(|(judgement, _)| *judgement == Judgement::TruePositive));
        self.refit();
    }

    /// The guard: a dismissal may not hide a confirmed intrusion, and a confirmation may not accuse a retained edge.
    fn refit(&mut self) {
        let judged = |wanted| {
            self.verdicts
                .iter()
                .filter(move |(_, (judgement, _))| *judgement == wanted)
                .map(|(id, (_, edges))| (id, edges))
        };
        let (mut dismissed, mut refused) = (Vec::new(), Vec::new());
        for (id, edges) in judged(Judgement::FalsePositive) {
            let mut confirmed = judged(Judgement::TruePositive).flat_map(|(_, edges)| edges);
            if confirmed.any(|hostile| edges.iter().any(|edge| likeness(edge, hostile) > 0.5)) {
                refused.push(id.clone());
            } else {
                dismissed.push(edges.clone());
            }
        }

        // One recogniser for each direction and port family: a single plane cannot hold a scan and a beacon.
        let mut kinds: BTreeMap<_, (Vec<_>, Vec<&[f32]>)> = BTreeMap::new();
        for (id, edges) in judged(Judgement::TruePositive) {
            for edge in edges {
                let kind = [F::ToOutside, F::ToInside, F::Dns, F::IsHop].map(|feature| edge[feature as usize] > 0.5);
                let (ids, edges) = kinds.entry(kind).or_default();
                ids.push(id);
                edges.push(edge);
            }
        }
        let victims: BTreeSet<&Host> = self.victims.values().flatten().collect();
        let ordinary: Vec<&[f32]> =
            self.retained.iter().filter(|(host, _)| !victims.contains(host)).map(|(_, edge)| &edge[..]).collect();
        let mut recognisers = Vec::new();
        for (ids, edges) in kinds.into_values() {
            match Recogniser::fit(&edges, &ordinary) {
                Some(recogniser) => recognisers.push(recogniser),
                None => refused.extend(ids.into_iter().cloned()),
            }
        }
        refused.sort();
        refused.dedup();
        (self.dismissed, self.recognisers, self.refused) = (dismissed, recognisers, refused);
    }

    /// Log-odds to take off an edge that looks like dismissed ones.
    pub fn dismissal(&self, edge: &[f32]) -> f32 {
        let nearest = |edges: &Vec<Vec<f32>>| edges.iter().map(|other| likeness(edge, other)).fold(0.0, f32::max);
        DISMISSAL * self.dismissed.iter().map(nearest).sum::<f32>()
    }

    pub fn recognises(&self, edge: &[f32]) -> bool {
        self.recognisers.iter().any(|recogniser| recogniser.recognises(edge))
    }
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Recogniser {
    /// The retained edges are too few to bound the plane on every side, so it counts only near a confirmed edge.
    fn recognises(&self, edge: &[f32]) -> bool {
        dot(&self.weights, edge) > self.threshold && self.confirmed.iter().any(|other| likeness(edge, other) > 0.5)
    }

    /// Ridge logistic regression with the classes balanced. `None` if it cannot keep most of the confirmed edges above
    /// every retained one.
    fn fit(confirmed: &[&[f32]], retained: &[&[f32]]) -> Option<Self> {
        if retained.len() < MIN_RETAINED {
            return None;
        }
        let centre: Vec<f32> =
            (0..F::COUNT).map(|i| confirmed.iter().map(|edge| edge[i]).sum::<f32>() / confirmed.len() as f32).collect();
        let (mut weights, mut bias) = (vec![0.0; F::COUNT], 0.0);
        for _ in 0..200 {
            let mut gradient: Vec<f32> = weights.iter().map(|weight| 0.01 * weight).collect();
            let (offset, mut bias_gradient) = (bias - dot(&weights, &centre), 0.0);
            // Ordinary edges weigh more, which pushes the plane past the ones most like the intrusion.
            let hostile = confirmed.iter().map(|&edge| (edge, 1.0, 1.0 / confirmed.len() as f32));
            for (edge, label, share) in
                hostile.chain(retained.iter().map(|&edge| (edge, 0.0, 8.0 / retained.len() as f32)))
            {
                let error = share * (sigmoid(dot(&weights, edge) + offset) - label);
                gradient
                    .iter_mut()
                    .zip(edge.iter().zip(&centre))
                    .for_each(|(g, (x, centre))| *g += error * (x - centre));
                bias_gradient += error;
            }
            weights.iter_mut().zip(gradient).for_each(|(weight, gradient)| *weight -= 0.3 * gradient);
            bias -= 0.3 * bias_gradient;
        }
        let ordinary = retained.iter().map(|edge| dot(&weights, edge)).fold(f32::MIN, f32::max);
        let mut margins: Vec<f32> = confirmed.iter().map(|edge| dot(&weights, edge)).collect();
        margins.sort_by(f32::total_cmp);
        let typical = margins[margins.len() / 2];
        let threshold = ordinary + 0.75 * (typical - ordinary);
        (typical > ordinary + 1.0).then_some(Self {
            confirmed: confirmed.iter().map(|edge| edge.to_vec()).collect(),
            weights,
            threshold,
        })
    }
}
