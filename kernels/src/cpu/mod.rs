//! The CPU back end. Loops are compiled once for each instruction set, and the best is chosen at run time.
//!
//! Each call runs on the calling thread. A row's result does not depend on the rows around it, to the last bit, so
//! callers use threads, and stay in the cache, by cutting a request into tiles.

mod eights;
mod exponential;
mod graph_attention;
mod limit;
mod linear;
mod matmul;
mod matrix;
mod multiplier;
mod norm;
mod panels;
mod precision;
mod sequence_attention;

use std::convert::Infallible;

pub use matmul::{Operand, accumulate_product};
pub use matrix::Matrix;
pub use precision::Precision;
use pulp::Arch;

use crate::{Backend, Finish};

#[derive(Clone, Copy, Debug)]
pub struct Cpu {
    arch: Arch,
    /// `Bf16` only where the processor has it.
    precision: Precision,
}

impl Default for Cpu {
    fn default() -> Self {
        Self { arch: Arch::new(), precision: Precision::F32 }
    }
}

impl Cpu {
    /// `None` if this processor cannot multiply in that precision.
    pub fn with_precision(precision: Precision) -> Option<Self> {
        precision.is_available().then(|| Self { precision, ..Self::default() })
    }

    /// Every instruction set and precision that this processor has, so that tests reach them all.
    pub fn variants() -> Vec<Self> {
        let mut arches = vec![Arch::Scalar, Arch::new()];
        #[cfg(target_arch = "x86_64")]
        arches.splice(1..1, pulp::x86::V3::try_new().map(Arch::V3));
        arches.dedup_by_key(|arch| std::mem::discriminant(arch));
        let single = arches.into_iter().map(|arch| Self { arch, precision: Precision::F32 });
        single.chain(Self::with_precision(Precision::Bf16)).collect()
    }

    pub fn name(&self) -> String {
        let arch = format!("{:?}", self.arch);
        format!("{} {:?}", arch.split('(').next().unwrap_or_default(), self.precision)
    }

    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// Changes a matrix in place, with vector instructions. `change` must be inlined to get them.
    fn change(&self, matrix: Matrix, change: impl FnOnce(&mut [f32])) -> Result<Matrix, Infallible> {
        let (columns, mut values) = (matrix.columns(), matrix.into_values());
        self.arch.dispatch(
            #[inline(always)]
            || change(&mut values),
        );
        Ok(Matrix::new(values, columns))
    }
}

/// Compiles `$body` again for the default model's widths, where a constant keeps a whole row in registers.
macro_rules! with_width {
    ($value:expr, $width:ident => $body:expr) => {
        match $value {
            32 => {
                let $width = 32;
                $body
            }
            64 => {
                let $width = 64;
                $body
            }
            $width => $body,
        }
    };
}
use with_width;

#[inline(always)]
fn activate_row(edge: &mut [f32], node: &[f32], residual: &[f32]) {
    for i in 0..edge.len() {
        edge[i] = greater(edge[i] + node[i], 0.0) + residual[i];
    }
}

/// Unlike `f32::max`, one instruction.
#[inline(always)]
fn greater(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

impl Backend for Cpu {
    type Matrix = Matrix;
    type Adjacency = Vec<usize>;
    type Error = Infallible;

    fn matrix(&self, values: &[f32], columns: usize) -> Result<Matrix, Infallible> {
        Ok(Matrix::new(values.to_vec(), columns))
    }

    fn values(&self, matrix: Matrix) -> Result<Vec<f32>, Infallible> {
        Ok(matrix.into_values())
    }

    fn adjacency(&self, offsets: &[u32]) -> Result<Vec<usize>, Infallible> {
        Ok(offsets.iter().map(|&offset| offset as usize).collect())
    }

    fn linear(&self, input: &Matrix, weight: &Matrix, bias: &Matrix) -> Result<Matrix, Infallible> {
        self.fused_linear(input, weight, bias, Finish::NOTHING)
    }

    fn fused_linear(
        &self,
        input: &Matrix,
        weight: &Matrix,
        bias: &Matrix,
        finish: Finish<Matrix>,
    ) -> Result<Matrix, Infallible> {
        Ok(self.multiply(linear::Linear { input, weight, bias, finish }))
    }

    fn add(&self, left: Matrix, right: &Matrix) -> Result<Matrix, Infallible> {
        self.change(
            left,
            #[inline(always)]
            |left| {
                for part in left.chunks_mut(right.values().len().max(1)) {
                    part.iter_mut().zip(right.values()).for_each(|(left, right)| *left += right);
                }
            },
        )
    }

    fn activate_edges(
        &self,
        edges: Matrix,
        nodes: &Matrix,
        offsets: &Vec<usize>,
        residual: Option<&Matrix>,
    ) -> Result<Matrix, Infallible> {
        let zeros = vec![0.0; nodes.columns()];
        self.change(
            edges,
            #[inline(always)]
            |edges| {
                with_width!(nodes.columns(), width => {
                    for (node, span) in nodes.values().chunks_exact(width).zip(offsets.windows(2)) {
                        for edge in span[0]..span[1] {
                            let residual = residual.map_or(&zeros[..], |residual| &residual.values()[edge * width..]);
                            activate_row(&mut edges[edge * width..][..width], node, &residual[..width]);
                        }
                    }
                });
            },
        )
    }

    fn scale(&self, matrix: Matrix, factor: f32) -> Result<Matrix, Infallible> {
        self.change(matrix, |values| values.iter_mut().for_each(|value| *value *= factor))
    }

    fn relu(&self, matrix: Matrix) -> Result<Matrix, Infallible> {
        self.change(matrix, |values| values.iter_mut().for_each(|value| *value = greater(*value, 0.0)))
    }

    fn layer_norm(&self, input: &Matrix, scale: &Matrix, shift: &Matrix) -> Result<Matrix, Infallible> {
        Ok(self.arch.dispatch(norm::LayerNorm { input, scale, shift }))
    }

    fn adaptive_norm(
        &self,
        input: &Matrix,
        mean: &Matrix,
        deviation: &Matrix,
        scale: &Matrix,
        shift: &Matrix,
    ) -> Result<Matrix, Infallible> {
        self.change(
            input.clone(),
            #[inline(always)]
            |values| norm::adaptive(values, mean, deviation, scale.values(), shift.values()),
        )
    }

    fn graph_attention(
        &self,
        queries: &Matrix,
        keys: &Matrix,
        values: &Matrix,
        offsets: &Vec<usize>,
        heads: usize,
    ) -> Result<(Matrix, Matrix), Infallible> {
        Ok(self.arch.dispatch(graph_attention::GraphAttention { queries, keys, values, offsets, heads }))
    }

    fn sequence_attention(
        &self,
        queries: &Matrix,
        keys: &Matrix,
        values: &Matrix,
        length: usize,
        heads: usize,
    ) -> Result<Matrix, Infallible> {
        Ok(self.arch.dispatch(sequence_attention::SequenceAttention { queries, keys, values, length, heads }))
    }

    fn last_rows(&self, matrix: &Matrix, length: usize) -> Result<Matrix, Infallible> {
        let rows: Vec<&[f32]> = matrix.rows().skip(length - 1).step_by(length).collect();
        Ok(Matrix::new(rows.concat(), matrix.columns()))
    }
}
