//! Products of row-major matrices.

use spoor_kernels::cpu::{Operand, accumulate_product};

pub(crate) fn plain(values: &[f32], columns: usize) -> Operand<'_> {
    Operand { values, columns, transposed: false }
}

pub(crate) fn transposed(values: &[f32], columns: usize) -> Operand<'_> {
    Operand { values, columns, transposed: true }
}

pub(crate) fn product(left: Operand, right: Operand) -> Vec<f32> {
    let mut output = vec![0.0; left.shape().0 * right.shape().1];
    accumulate_product(&mut output, left, right);
    output
}
