//! `input · weight + bias`, with the residual and the activation applied while the sums are still in registers.
//!
//! A general library packs both factors on every call, which for these sizes costs as much as multiplying. Weights
//! never change, so they are packed once, and the input is read where it lies.

#![expect(unsafe_code, reason = "the inner loop has no registers to spare for bounds checks")]

use pulp::Simd;

use super::{
    Matrix,
    multiplier::{Multiplier, Vector, WithMultiplier},
};
use crate::Finish;

pub(super) struct Linear<'a> {
    pub input: &'a Matrix,
    pub weight: &'a Matrix,
    pub bias: &'a Matrix,
    pub finish: Finish<Matrix>,
}

impl WithMultiplier for Linear<'_> {
    type Output = Matrix;

    /// A block's sums fill three quarters of the registers.
    #[inline(always)]
    fn run<M: Multiplier>(self, multiplier: M) -> Matrix {
        match (self.weight.columns().div_ceil(M::Simd::F32_LANES), M::Simd::REGISTER_COUNT >= 32) {
            (1, _) => self.in_blocks::<M, 12, 1>(multiplier),
            (2, true) => self.in_blocks::<M, 12, 2>(multiplier),
            (_, true) => self.in_blocks::<M, 6, 4>(multiplier),
            (_, false) => self.in_blocks::<M, 6, 2>(multiplier),
        }
    }
}

impl Linear<'_> {
    #[inline(always)]
    fn in_blocks<M: Multiplier, const ROWS: usize, const VECTORS: usize>(self, multiplier: M) -> Matrix {
        let (rows, columns, lanes) = (self.input.rows().len(), self.weight.columns(), M::Simd::F32_LANES);
        let (accumulate, relu) = (self.finish.onto.is_some(), self.finish.relu);
        let mut output = self.finish.onto.map_or_else(|| Vec::with_capacity(rows * columns), Matrix::into_values);
        let panels = self.weight.panels(M::PRECISION, VECTORS * lanes);
        assert!(
            self.input.columns() == self.weight.rows().len()
                && self.bias.values().len() == columns
                && (!accumulate || output.len() == rows * columns),
            "mismatched matrix shapes"
        );
        assert!(panels.width == VECTORS * lanes, "these weights were packed for another instruction set");
        let (input, input_stride) = multiplier.words(self.input);

        for (index, bias) in self.bias.values().chunks(panels.width).enumerate() {
            let mut strip = Strip::<M, VECTORS> {
                multiplier,
                input: input.as_ptr(),
                input_stride,
                panel: bytemuck::cast_slice::<f32, Vector<M>>(panels.panel(index)).as_chunks().0,
                bias: [multiplier.simd().splat_f32s(0.0); VECTORS],
                output: output.as_mut_ptr().wrapping_add(index * panels.width),
                output_stride: columns,
                columns: bias.len(),
                rows,
                accumulate,
                relu,
            };
            for (vector, bias) in strip.bias.iter_mut().zip(bias.chunks(lanes)) {
                *vector = multiplier.simd().partial_load_f32s(bias);
            }
            strip.advance::<ROWS>();
            strip.advance::<4>();
            strip.advance::<2>();
            strip.advance::<1>();
        }
        // SAFETY: the strips have covered every column of every row.
        unsafe { output.set_len(rows * columns) };
        Matrix::new(output, columns)
    }
}

/// The rows that are left of one panel's columns of the output.
///
/// `input` has `rows` rows of at least `panel.len()` words. `output` has room for `rows` rows of `columns`, which are
/// initialised if `accumulate` is set.
struct Strip<'a, M: Multiplier, const VECTORS: usize> {
    multiplier: M,
    input: *const f32,
    input_stride: usize,
    panel: &'a [[Vector<M>; VECTORS]],
    bias: [Vector<M>; VECTORS],
    output: *mut f32,
    output_stride: usize,
    columns: usize,
    rows: usize,
    accumulate: bool,
    relu: bool,
}

/// A loop of at most twelve turns, written out. The optimiser sometimes declines to, and then keeps the sums in memory.
macro_rules! unroll {
    ($index:ident < $count:ident => $body:block) => {
        const { assert!($count <= 12) };
        unroll!($index < $count => $body 0 1 2 3 4 5 6 7 8 9 10 11);
    };
    ($index:ident < $count:ident => $body:block $($turn:literal)+) => {
        $(if const { $turn < $count } {
            let $index: usize = $turn;
            $body
        })+
    };
}

impl<M: Multiplier, const VECTORS: usize> Strip<'_, M, VECTORS> {
    /// Computes as many whole blocks of `ROWS` as are left.
    #[inline(always)]
    fn advance<const ROWS: usize>(&mut self) {
        let simd = self.multiplier.simd();
        while self.rows >= ROWS {
            let mut sums = [self.bias; ROWS];
            for (term, &weights) in self.panel.iter().enumerate() {
                unroll!(row < ROWS => {
                    // SAFETY: `row < self.rows` and `term < self.panel.len()`.
                    let factor = simd.splat_f32s(unsafe { *self.input.add(row * self.input_stride + term) });
                    for (sum, weights) in sums[row].iter_mut().zip(weights) {
                        *sum = self.multiplier.multiply_add(factor, weights, *sum);
                    }
                });
            }
            match (self.columns == VECTORS * M::Simd::F32_LANES, self.accumulate) {
                (true, false) => self.store(sums, true, false),
                (true, true) => self.store(sums, true, true),
                (false, accumulate) => self.store(sums, false, accumulate),
            }
            self.input = self.input.wrapping_add(ROWS * self.input_stride);
            self.rows -= ROWS;
        }
    }

    #[inline(always)]
    fn store<const ROWS: usize>(&mut self, sums: [[Vector<M>; VECTORS]; ROWS], whole: bool, accumulate: bool) {
        let (simd, lanes) = (self.multiplier.simd(), M::Simd::F32_LANES);
        let floor = simd.splat_f32s(if self.relu { 0.0 } else { f32::NEG_INFINITY });
        unroll!(row < ROWS => {
            unroll!(vector < VECTORS => {
                let (place, mut sum) = (self.output.wrapping_add(vector * lanes), sums[row][vector]);
                let mask = simd.mask_between_m32s(0, self.columns.saturating_sub(vector * lanes).min(lanes) as u32);
                // SAFETY: the row is one of `self.rows`, and the whole vector or its masked part is in `self.columns`.
                unsafe {
                    if accumulate && whole {
                        sum = simd.add_f32s(sum, place.cast::<Vector<M>>().read_unaligned());
                    } else if accumulate {
                        sum = simd.add_f32s(sum, simd.mask_load_ptr_f32s(mask, place));
                    }
                    if whole {
                        place.cast::<Vector<M>>().write_unaligned(simd.max_f32s(floor, sum));
                    } else {
                        simd.mask_store_ptr_f32s(mask, place, simd.max_f32s(floor, sum));
                    }
                }
            });
            self.output = self.output.wrapping_add(self.output_stride);
        });
    }
}
