//! Tells the edges of confirmed intrusions of one kind from the tenant's ordinary ones.

use serde::{Deserialize, Serialize};
use spoor_model::{features::EdgeFeature as F, sigmoid};

use super::likeness::are_alike;
use crate::checkpoint::vectors::edge_features;

/// Fewer ordinary edges than this say too little about what is ordinary.
pub(super) const MIN_ORDINARY_EDGES: usize = 200;
const ITERATIONS: usize = 200;
const LEARNING_RATE: f32 = 0.3;
const RIDGE: f32 = 0.01;
/// Ordinary edges together weigh this much more, which pushes the plane past the ones most like the intrusion.
const ORDINARY_WEIGHT: f32 = 8.0;
/// The log-odds by which the typical confirmed edge must stand above every ordinary one.
const MIN_SEPARATION: f32 = 1.0;
/// Where the threshold lies, from the highest ordinary edge to the typical confirmed one.
const THRESHOLD_SHARE: f32 = 0.75;

#[derive(Serialize, Deserialize)]
pub(super) struct Recogniser {
    /// Their features, end to end.
    #[serde(with = "edge_features")]
    confirmed: Vec<f32>,
    #[serde(with = "edge_features")]
    weights: Vec<f32>,
    threshold: f32,
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Recogniser {
    /// The ordinary edges are too few to bound the plane on every side, so it counts only near a confirmed edge.
    pub fn recognises(&self, edge: &[f32]) -> bool {
        dot(&self.weights, edge) > self.threshold
            && self.confirmed.chunks_exact(F::COUNT).any(|confirmed| are_alike(edge, confirmed))
    }

    /// `None` if it cannot keep most of the confirmed edges above every ordinary one.
    pub fn fit(confirmed: &[&[f32]], ordinary: &[&[f32]]) -> Option<Self> {
        if ordinary.len() < MIN_ORDINARY_EDGES {
            return None;
        }
        let weights = logistic_regression(confirmed, ordinary);
        let highest_ordinary = ordinary.iter().map(|edge| dot(&weights, edge)).fold(f32::MIN, f32::max);
        let mut scores: Vec<f32> = confirmed.iter().map(|edge| dot(&weights, edge)).collect();
        scores.sort_by(f32::total_cmp);
        let typical = scores[scores.len() / 2];
        let threshold = highest_ordinary + THRESHOLD_SHARE * (typical - highest_ordinary);
        (typical > highest_ordinary + MIN_SEPARATION).then(|| Self {
            confirmed: confirmed.concat(),
            weights,
            threshold,
        })
    }
}

/// Ridge logistic regression by gradient descent, about the centre of the confirmed edges. Returns the weights.
fn logistic_regression(confirmed: &[&[f32]], ordinary: &[&[f32]]) -> Vec<f32> {
    let mean = |feature: usize| confirmed.iter().map(|edge| edge[feature]).sum::<f32>() / confirmed.len() as f32;
    let centre: Vec<f32> = (0..F::COUNT).map(mean).collect();
    let mut weights = vec![0.0; F::COUNT];
    let mut bias = 0.0;
    for _ in 0..ITERATIONS {
        let mut gradient: Vec<f32> = weights.iter().map(|weight| RIDGE * weight).collect();
        let mut bias_gradient = 0.0;
        let offset = bias - dot(&weights, &centre);
        for (edges, label, class_weight) in [(confirmed, 1.0, 1.0), (ordinary, 0.0, ORDINARY_WEIGHT)] {
            let share = class_weight / edges.len() as f32;
            for edge in edges {
                let error = share * (sigmoid(dot(&weights, edge) + offset) - label);
                for ((slope, value), centre) in gradient.iter_mut().zip(*edge).zip(&centre) {
                    *slope += error * (value - centre);
                }
                bias_gradient += error;
            }
        }
        for (weight, slope) in weights.iter_mut().zip(gradient) {
            *weight -= LEARNING_RATE * slope;
        }
        bias -= LEARNING_RATE * bias_gradient;
    }
    weights
}
