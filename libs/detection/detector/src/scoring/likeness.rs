//! How alike two edges are, by their raw features.

use std::sync::LazyLock;

use spoor_model::features::{Aspect, EdgeFeature as F};

use super::policy::AlertPolicy;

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

/// The places of the features that say an edge's direction and its service.
static MUST_BE_EQUAL: LazyLock<Vec<usize>> = LazyLock::new(|| {
    let direction = [F::ToOutside, F::ToInside, F::FromInside].map(|feature| feature as usize);
    let service = (0..F::COUNT).filter(|&feature| F::ASPECTS[feature] == Aspect::Port);
    service.chain(direction).collect()
});

/// From 1 for the same kind of traffic to 0. Edges of another service or direction are not alike at all.
pub(super) fn likeness(a: &[f32], b: &[f32]) -> f32 {
    if MUST_BE_EQUAL.iter().any(|&feature| a[feature] != b[feature]) {
        return 0.0;
    }
    let mut distance = 0.0;
    for (feature, scale) in SIGNATURE {
        distance += ((a[feature as usize] - b[feature as usize]) / scale).powi(2);
    }
    (-0.25 * distance * distance).exp()
}

pub(super) fn are_alike(a: &[f32], b: &[f32]) -> bool {
    likeness(a, b) > AlertPolicy::ALIKE
}
