//! How alike two edges are, by their raw features.

use spoor_model::features::EdgeFeature as F;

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

/// From 1 for the same kind of traffic to 0. Edges of another service or direction are not alike at all.
pub(super) fn likeness(a: &[f32], b: &[f32]) -> f32 {
    let service = F::Web as usize..=F::NoPorts as usize;
    let direction = F::ToOutside as usize..=F::FromInside as usize;
    if service.chain(direction).any(|feature| a[feature] != b[feature]) {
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
