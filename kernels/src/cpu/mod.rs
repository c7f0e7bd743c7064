//! The CPU back end. Loops are compiled once for each instruction set, and the best is chosen at run time.
//!
//! Each call runs on the calling thread: rows are independent, so callers use threads by splitting a request.

mod attention;
mod matmul;

use std::convert::Infallible;

pub use matmul::{Operand, accumulate_product};
use pulp::Arch;

use crate::Backend;

#[derive(Clone, Copy, Debug)]
pub struct Cpu {
    arch: Arch,
}

impl Default for Cpu {
    fn default() -> Self {
        Self { arch: Arch::new() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    values: Vec<f32>,
    columns: usize,
}

impl Matrix {
    pub fn new(values: Vec<f32>, columns: usize) -> Self {
        Self { values, columns }
    }

    pub fn values(&self) -> &[f32] {
        &self.values
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    fn operand(&self) -> Operand<'_> {
        Operand { values: &self.values, columns: self.columns, transposed: false }
    }

    fn rows(&self) -> std::slice::ChunksExact<'_, f32> {
        self.values.chunks_exact(self.columns)
    }

    fn rows_mut(&mut self) -> std::slice::ChunksExactMut<'_, f32> {
        self.values.chunks_exact_mut(self.columns)
    }

    fn span(&self, rows: std::ops::Range<usize>) -> &[f32] {
        &self.values[rows.start * self.columns..rows.end * self.columns]
    }
}

impl Backend for Cpu {
    type Matrix = Matrix;
    type Adjacency = Vec<usize>;
    type Error = Infallible;

    fn matrix(&self, values: &[f32], columns: usize) -> Result<Matrix, Infallible> {
        Ok(Matrix { values: values.to_vec(), columns })
    }

    fn values(&self, matrix: Matrix) -> Result<Vec<f32>, Infallible> {
        Ok(matrix.values)
    }

    fn adjacency(&self, offsets: &[u32]) -> Result<Vec<usize>, Infallible> {
        Ok(offsets.iter().map(|&offset| offset as usize).collect())
    }

    fn linear(&self, input: &Matrix, weight: &Matrix, bias: &Matrix) -> Result<Matrix, Infallible> {
        let mut output = Matrix { values: bias.values.repeat(input.rows().len()), columns: weight.columns };
        accumulate_product(&mut output.values, input.operand(), weight.operand());
        Ok(output)
    }

    fn add(&self, mut left: Matrix, right: &Matrix) -> Result<Matrix, Infallible> {
        self.arch.dispatch(
            #[inline(always)]
            || left.values.chunks_mut(right.values.len().max(1)).for_each(|part| add_into(part, &right.values)),
        );
        Ok(left)
    }

    fn add_to_edges(&self, mut edges: Matrix, nodes: &Matrix, adjacency: &Vec<usize>) -> Result<Matrix, Infallible> {
        self.arch.dispatch(
            #[inline(always)]
            || {
                let mut rows = edges.rows_mut();
                for (node, span) in nodes.rows().zip(adjacency.windows(2)) {
                    for edge in rows.by_ref().take(span[1] - span[0]) {
                        add_into(edge, node);
                    }
                }
            },
        );
        Ok(edges)
    }

    fn scale(&self, mut matrix: Matrix, factor: f32) -> Result<Matrix, Infallible> {
        matrix.values.iter_mut().for_each(|value| *value *= factor);
        Ok(matrix)
    }

    fn relu(&self, mut matrix: Matrix) -> Result<Matrix, Infallible> {
        self.arch.dispatch(
            #[inline(always)]
            || matrix.values.iter_mut().for_each(|value| *value = value.max(0.0)),
        );
        Ok(matrix)
    }

    fn layer_norm(&self, input: &Matrix, scale: &Matrix, shift: &Matrix) -> Result<Matrix, Infallible> {
        let mut output = input.clone();
        let width = input.columns as f32;
        self.arch.dispatch(
            #[inline(always)]
            || {
                for row in output.rows_mut() {
                    let mean = sum(row, |x| x) / width;
                    let inverse =
                        (sum(row, |x| (x - mean) * (x - mean)) / width + Self::LAYER_NORM_EPSILON).sqrt().recip();
                    for ((x, scale), shift) in row.iter_mut().zip(&scale.values).zip(&shift.values) {
                        *x = (*x - mean) * inverse * scale + shift;
                    }
                }
            },
        );
        Ok(output)
    }

    fn adaptive_norm(
        &self,
        input: &Matrix,
        mean: &Matrix,
        deviation: &Matrix,
        scale: &Matrix,
        shift: &Matrix,
    ) -> Result<Matrix, Infallible> {
        let mut output = input.clone();
        for (row, (mean, deviation)) in output.rows_mut().zip(mean.rows().zip(deviation.rows()).cycle()) {
            let learned = scale.values.iter().zip(&shift.values);
            for ((x, (mean, deviation)), (scale, shift)) in row.iter_mut().zip(mean.iter().zip(deviation)).zip(learned)
            {
                *x = (*x - mean) / (deviation + Self::DEVIATION_FLOOR) * scale + shift;
            }
        }
        Ok(output)
    }

    fn graph_attention(
        &self,
        queries: &Matrix,
        keys: &Matrix,
        values: &Matrix,
        adjacency: &Vec<usize>,
        heads: usize,
    ) -> Result<(Matrix, Matrix), Infallible> {
        let mut weights = Matrix { values: vec![0.0; keys.rows().len()], columns: 1 };
        let spans = adjacency.windows(2).map(|span| span[0]..span[1]);
        let output = attention::attend(self.arch, queries, keys, values, spans, heads, Some(&mut weights.values));
        Ok((output, weights))
    }

    fn sequence_attention(
        &self,
        queries: &Matrix,
        keys: &Matrix,
        values: &Matrix,
        length: usize,
        heads: usize,
    ) -> Result<Matrix, Infallible> {
        let sequences = keys.rows().len() / length;
        let per_sequence = queries.rows().len() / sequences.max(1);
        let spans = (0..sequences).flat_map(|i| std::iter::repeat_n(i * length..(i + 1) * length, per_sequence));
        Ok(attention::attend(self.arch, queries, keys, values, spans, heads, None))
    }

    fn last_rows(&self, matrix: &Matrix, length: usize) -> Result<Matrix, Infallible> {
        let values = matrix.rows().skip(length - 1).step_by(length).flatten().copied().collect();
        Ok(Matrix { values, columns: matrix.columns })
    }
}

#[inline(always)]
fn add_into(total: &mut [f32], part: &[f32]) {
    total.iter_mut().zip(part).for_each(|(total, part)| *total += part);
}

/// Sums in sixteen lanes. The compiler may not reorder a float sum, so a plain loop would stay scalar.
#[inline(always)]
fn sum(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let (blocks, rest) = values.as_chunks::<16>();
    let mut lanes = [0.0; 16];
    for block in blocks {
        lanes.iter_mut().zip(block).for_each(|(lane, &x)| *lane += term(x));
    }
    lanes.iter().sum::<f32>() + rest.iter().map(|&x| term(x)).sum::<f32>()
}
