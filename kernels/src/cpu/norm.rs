use pulp::{Simd, WithSimd};

use super::{Cpu, Matrix, with_width};
use crate::Backend;

pub(super) struct LayerNorm<'a> {
    pub input: &'a Matrix,
    pub scale: &'a Matrix,
    pub shift: &'a Matrix,
}

impl WithSimd for LayerNorm<'_> {
    type Output = Matrix;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Matrix {
        let mut output = self.input.values().to_vec();
        with_width!(self.input.columns(), width => {
            for row in output.chunks_exact_mut(width) {
                normalise(simd, row, &self.scale.values()[..width], &self.shift.values()[..width]);
            }
        });
        Matrix::new(output, self.input.columns())
    }
}

#[inline(always)]
fn normalise<S: Simd>(simd: S, row: &mut [f32], scale: &[f32], shift: &[f32]) {
    let share = (row.len() as f32).recip();
    let (vectors, rest) = S::as_simd_f32s(row);
    let (mut sum, mut squares) = (simd.splat_f32s(0.0), simd.splat_f32s(0.0));
    for &vector in vectors {
        sum = simd.add_f32s(sum, vector);
    }
    let mean = (simd.reduce_sum_f32s(sum) + rest.iter().sum::<f32>()) * share;
    for &vector in vectors {
        let centred = simd.sub_f32s(vector, simd.splat_f32s(mean));
        squares = simd.mul_add_e_f32s(centred, centred, squares);
    }
    let variance = (simd.reduce_sum_f32s(squares) + rest.iter().map(|x| (x - mean).powi(2)).sum::<f32>()) * share;
    let inverse = (variance + Cpu::LAYER_NORM_EPSILON).sqrt().recip();
    for i in 0..row.len() {
        row[i] = (row[i] - mean) * inverse * scale[i] + shift[i];
    }
}

#[inline(always)]
pub(super) fn adaptive(values: &mut [f32], mean: &Matrix, deviation: &Matrix, scale: &[f32], shift: &[f32]) {
    let width = mean.columns();
    let (scale, shift) = (&scale[..width], &shift[..width]);
    for (row, (mean, deviation)) in values.chunks_exact_mut(width).zip(mean.rows().zip(deviation.rows()).cycle()) {
        let (mean, deviation) = (&mean[..width], &deviation[..width]);
        for i in 0..width {
            row[i] = (row[i] - mean[i]) / (deviation[i] + Cpu::DEVIATION_FLOOR) * scale[i] + shift[i];
        }
    }
}
