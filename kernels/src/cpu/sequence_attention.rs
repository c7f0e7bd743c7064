//! Attention within short sequences. Each lane of a vector is one query, so nothing is summed across lanes.

use pulp::{Simd, WithSimd};

use super::{Matrix, exponential::exp};

pub(super) struct SequenceAttention<'a> {
    pub queries: &'a Matrix,
    pub keys: &'a Matrix,
    pub values: &'a Matrix,
    pub length: usize,
    pub heads: usize,
}

impl WithSimd for SequenceAttention<'_> {
    type Output = Matrix;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Matrix {
        // Constant shapes let the compiler keep a head's scores in registers.
        match (self.length, self.heads, self.queries.columns() / self.heads) {
            (12, 8, 4) => self.attend(simd, 12, 8, 4),
            (12, heads, size) => self.attend(simd, 12, heads, size),
            (length, heads, size) => self.attend(simd, length, heads, size),
        }
    }
}

impl SequenceAttention<'_> {
    #[inline(always)]
    fn attend<S: Simd>(&self, simd: S, length: usize, heads: usize, size: usize) -> Matrix {
        let (width, lanes, zero) = (heads * size, S::F32_LANES, simd.splat_f32s(0.0));
        let mut output = vec![0.0; self.queries.values().len()];
        let per_sequence = (output.len() / (self.keys.rows().len() / length).max(1)).max(1);
        // A vector for each column: first of the queries, and then of their answers.
        let (mut columns, mut scores) = (vec![zero; width], vec![zero; length]);

        let memories =
            self.keys.values().chunks_exact(length * width).zip(self.values.values().chunks_exact(length * width));
        let askers = self.queries.values().chunks_exact(per_sequence).zip(output.chunks_exact_mut(per_sequence));
        for ((keys, values), (queries, output)) in memories.zip(askers) {
            for (queries, output) in queries.chunks(lanes * width).zip(output.chunks_mut(lanes * width)) {
                let flat: &mut [f32] = &mut bytemuck::cast_slice_mut(&mut columns)[..width * lanes];
                for (lane, query) in (0..lanes).zip(queries.chunks_exact(width)) {
                    (0..width).for_each(|column| flat[column * lanes + lane] = query[column]);
                }
                for (head, columns) in columns[..width].chunks_exact_mut(size).enumerate() {
                    let rest = head * size..;
                    attend_head(simd, columns, &keys[rest.clone()], &values[rest], width, &mut scores[..length]);
                }
                let flat: &[f32] = &bytemuck::cast_slice(&columns)[..width * lanes];
                for (lane, output) in (0..lanes).zip(output.chunks_exact_mut(width)) {
                    (0..width).for_each(|column| output[column] = flat[column * lanes + lane]);
                }
            }
        }
        Matrix::new(output, width)
    }
}

/// Replaces one head's columns of the queries with their answers. `keys` and `values` start at the same column.
#[inline(always)]
fn attend_head<S: Simd>(
    simd: S,
    columns: &mut [S::f32s],
    keys: &[f32],
    values: &[f32],
    width: usize,
    scores: &mut [S::f32s],
) {
    let (size, zero) = (columns.len(), simd.splat_f32s(0.0));
    let needed = (scores.len() - 1) * width + size;
    let (keys, values, scale) = (&keys[..needed], &values[..needed], simd.splat_f32s((size as f32).sqrt().recip()));

    scores.fill(zero);
    for (column, &queries) in columns.iter().enumerate() {
        let queries = simd.mul_f32s(queries, scale);
        for (step, score) in scores.iter_mut().enumerate() {
            *score = simd.mul_add_e_f32s(queries, simd.splat_f32s(keys[step * width + column]), *score);
        }
    }
    let (mut most, mut total) = (scores[0], zero);
    for &score in scores.iter() {
        most = simd.max_f32s(most, score);
    }
    for score in scores.iter_mut() {
        *score = simd.sub_f32s(*score, most);
    }
    for score in bytemuck::cast_slice_mut::<_, f32>(scores) {
        *score = exp(*score);
    }
    for &score in scores.iter() {
        total = simd.add_f32s(total, score);
    }
    let share = simd.div_f32s(simd.splat_f32s(1.0), total);
    for (column, answers) in columns.iter_mut().enumerate() {
        let mut sum = zero;
        for (step, &score) in scores.iter().enumerate() {
            sum = simd.mul_add_e_f32s(score, simd.splat_f32s(values[step * width + column]), sum);
        }
        *answers = simd.mul_f32s(sum, share);
    }
}
