//! Scores, softmax and the weighted sum for one node at a time. Keys and values are each read once.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::{
    Matrix,
    eights::{Eight, Eights},
    exponential::exp,
    greater,
};

/// Heads are taken eight at a time, so that an edge's scores are one vector.
const HEADS: usize = 8;

pub(super) struct GraphAttention<'a> {
    pub queries: &'a Matrix,
    pub keys: &'a Matrix,
    pub values: &'a Matrix,
    pub offsets: &'a [usize],
    pub heads: usize,
}

impl WithSimd for GraphAttention<'_> {
    type Output = (Matrix, Matrix);

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> (Matrix, Matrix) {
        let eights = Eights::new(simd);
        // Constant shapes let the compiler keep a whole row in vector registers.
        match (self.heads, self.queries.columns() / self.heads) {
            (8, 8) => self.attend(eights, 8, 8),
            (8, size) => self.attend(eights, 8, size),
            (heads, size) => self.attend(eights, heads, size),
        }
    }
}

impl GraphAttention<'_> {
    #[inline(always)]
    fn attend(&self, eights: Eights, heads: usize, size: usize) -> (Matrix, Matrix) {
        let width = heads * size;
        let (mut output, mut weights) = (vec![0.0; self.queries.values().len()], vec![0.0; self.keys.rows().len()]);
        let longest = self.offsets.windows(2).map(|span| span[1] - span[0]).max().unwrap_or(0);
        let mut scores = vec![[0.0; HEADS]; longest];
        let nodes = self.queries.values().chunks_exact(width).zip(output.chunks_exact_mut(width));
        for ((query, output), span) in nodes.zip(self.offsets.windows(2)) {
            let (rows, scores) = (span[0] * width..span[1] * width, &mut scores[..span[1] - span[0]]);
            for first in (0..heads).step_by(HEADS) {
                let group = Group { columns: first * size..heads.min(first + HEADS) * size, width, size, eights };
                let (keys, values) = (&self.keys.values()[rows.clone()], &self.values.values()[rows.clone()]);
                let most = group.score(query, keys, scores);
                softmax(scores, most);
                group.gather(scores, values, output);
                for (weight, scores) in weights[span[0]..span[1]].iter_mut().zip(scores.iter()) {
                    *weight += scores[..HEADS.min(heads - first)].iter().sum::<f32>() / heads as f32;
                }
            }
        }
        (Matrix::new(output, width), Matrix::new(weights, 1))
    }
}

/// Up to eight heads of `size` columns each, in rows of `width`.
struct Group {
    columns: Range<usize>,
    width: usize,
    size: usize,
    eights: Eights,
}

impl Group {
    /// Returns each head's highest score.
    #[inline(always)]
    fn score(&self, query: &[f32], keys: &[f32], scores: &mut [Eight]) -> Eight {
        let (query, scale) = (&query[self.columns.clone()], (self.size as f32).sqrt().recip());
        let mut most = [f32::MIN; HEADS];
        for (key, scores) in keys.chunks_exact(self.width).zip(scores) {
            let mut products = [[0.0; 8]; HEADS];
            let parts = query.chunks_exact(self.size).zip(key[self.columns.clone()].chunks_exact(self.size));
            for (products, (query, key)) in products.iter_mut().zip(parts) {
                self.eights.prefetch_beyond(key);
                *products = fold_products(query, key);
            }
            let sums = self.eights.sums(products);
            for head in 0..HEADS {
                scores[head] = sums[head] * scale;
                most[head] = greater(most[head], scores[head]);
            }
        }
        most
    }

    #[inline(always)]
    fn gather(&self, weights: &[Eight], values: &[f32], output: &mut [f32]) {
        let output = &mut output[self.columns.clone()];
        for (value, weights) in values.chunks_exact(self.width).zip(weights) {
            let parts = output.chunks_exact_mut(self.size).zip(value[self.columns.clone()].chunks_exact(self.size));
            for ((output, value), &weight) in parts.zip(weights) {
                self.eights.prefetch_beyond(value);
                let ((output, output_rest), (value, value_rest)) =
                    (output.as_chunks_mut::<8>(), value.as_chunks::<8>());
                for (output, value) in output.iter_mut().zip(value) {
                    *output = std::array::from_fn(|i| output[i] + weight * value[i]);
                }
                output_rest.iter_mut().zip(value_rest).for_each(|(output, value)| *output += weight * value);
            }
        }
    }
}

#[inline(always)]
fn softmax(scores: &mut [Eight], most: Eight) {
    let mut totals = [0.0; HEADS];
    for scores in scores.iter_mut() {
        for head in 0..HEADS {
            scores[head] = exp(scores[head] - most[head]);
            totals[head] += scores[head];
        }
    }
    let shares = totals.map(f32::recip);
    for scores in scores {
        for head in 0..HEADS {
            scores[head] *= shares[head];
        }
    }
}

/// Eight numbers that add up to the dot product. The compiler may not reorder a float sum, so one would stay scalar.
#[inline(always)]
fn fold_products(left: &[f32], right: &[f32]) -> [f32; 8] {
    let ((left, left_rest), (right, right_rest)) = (left.as_chunks::<8>(), right.as_chunks::<8>());
    let mut sums = [-0.0; 8];
    for (left, right) in left.iter().zip(right) {
        sums = std::array::from_fn(|i| sums[i] + left[i] * right[i]);
    }
    let rest: f32 = left_rest.iter().zip(right_rest).map(|(left, right)| left * right).sum();
    std::array::from_fn(|i| if i == 0 { sums[0] + rest } else { sums[i] })
}
