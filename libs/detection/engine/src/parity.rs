//! Whether two back ends agree.

use spoor_model::inference::Answer;

/// The most that [`difference`] may be between `f32` throughout and products in each precision.
pub const F32: f32 = 1e-4;
pub const TF32: f32 = 1e-2;
pub const BF16: f32 = 5e-2;

/// The largest error, as a share of the largest expected value. Infinite if a length differs or a value is no number.
pub fn difference(found: &[f32], expected: &[f32]) -> f32 {
    if found.len() != expected.len() || found.iter().chain(expected).any(|value| !value.is_finite()) {
        return f32::INFINITY;
    }
    let error = found.iter().zip(expected).map(|(found, expected)| (found - expected).abs()).fold(0.0, f32::max);
    error / expected.iter().map(|value| value.abs()).fold(f32::MIN_POSITIVE, f32::max)
}

/// The worst over the answer's matrices.
pub fn of_answers(found: &Answer, expected: &Answer) -> f32 {
    let fields: [fn(&Answer) -> &[f32]; 4] = [|a| &a.embeddings, |a| &a.logits, |a| &a.behaviours, |a| &a.attention];
    fields.map(|field| difference(field(found), field(expected))).into_iter().fold(0.0, f32::max)
}
