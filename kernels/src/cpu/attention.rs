//! Fused attention: scores, softmax and the weighted sum for one query at a time, with no matrix in between.

use std::ops::Range;

use pulp::Arch;

use super::Matrix;

/// Query `i` attends over the key and value rows in the `i`th span. Each key's mean weight goes to `weights`.
pub(super) fn attend(
    arch: Arch,
    queries: &Matrix,
    keys: &Matrix,
    values: &Matrix,
    spans: impl Iterator<Item = Range<usize>>,
    heads: usize,
    mut weights: Option<&mut [f32]>,
) -> Matrix {
    let mut output = Matrix { values: vec![0.0; queries.values.len()], columns: queries.columns };
    let mut scratch = Scratch { scores: Vec::new(), per_head: vec![0.0; heads] };
    arch.dispatch(
        #[inline(always)]
        || {
            for ((query, output), span) in queries.rows().zip(output.rows_mut()).zip(spans) {
                let (keys, values) = (keys.span(span.clone()), values.span(span.clone()));
                // Constant shapes let the compiler keep a whole row in vector registers.
                match (query.len(), heads) {
                    (32, 8) => scratch.attend(query, keys, values, output, 8, 4),
                    (64, 8) => scratch.attend(query, keys, values, output, 8, 8),
                    (width, heads) => scratch.attend(query, keys, values, output, heads, width / heads),
                }
                if let Some(weights) = &mut weights {
                    for (weight, scores) in weights[span].iter_mut().zip(scratch.scores.chunks_exact(heads)) {
                        *weight = scores.iter().sum::<f32>() / heads as f32;
                    }
                }
            }
        },
    );
    output
}

struct Scratch {
    /// A row for each key, a column for each head.
    scores: Vec<f32>,
    per_head: Vec<f32>,
}

impl Scratch {
    #[inline(always)]
    fn attend(&mut self, query: &[f32], keys: &[f32], values: &[f32], output: &mut [f32], heads: usize, size: usize) {
        let width = heads * size;
        let (query, output, per_head) = (&query[..width], &mut output[..width], &mut self.per_head[..heads]);
        let scale = (size as f32).sqrt().recip();
        self.scores.resize(keys.len() / size, 0.0);

        per_head.fill(f32::MIN);
        for (key, scores) in keys.chunks_exact(width).zip(self.scores.chunks_exact_mut(heads)) {
            for head in 0..heads {
                let mut dot = 0.0;
                for i in head * size..(head + 1) * size {
                    dot += query[i] * key[i];
                }
                scores[head] = dot * scale;
                per_head[head] = per_head[head].max(scores[head]);
            }
        }
        for scores in self.scores.chunks_exact_mut(heads) {
            for head in 0..heads {
                scores[head] = exp(scores[head] - per_head[head]);
            }
        }
        per_head.fill(0.0);
        for scores in self.scores.chunks_exact(heads) {
            super::add_into(per_head, scores);
        }
        for (value, scores) in values.chunks_exact(width).zip(self.scores.chunks_exact_mut(heads)) {
            for head in 0..heads {
                scores[head] /= per_head[head];
            }
            for (head, weight) in scores.iter().enumerate() {
                for i in head * size..(head + 1) * size {
                    output[i] += weight * value[i];
                }
            }
        }
    }
}

/// `eˣ` for `x ≤ 0`, to a few parts in a million. Unlike the C library's, it vectorises.
#[inline(always)]
fn exp(x: f32) -> f32 {
    // Adding 1.5·2²³ rounds to an integer, and leaves that integer in the low bits.
    const ROUND: f32 = 12_582_912.0;
    let x = x.max(-80.0);
    let shifted = x * std::f32::consts::LOG2_E + ROUND;
    let r = x - (shifted - ROUND) * std::f32::consts::LN_2;
    let series = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0 + r / 720.0)))));
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}
