//! The weights of the edges between known samples and groups, by ridge regression on the samples' similarities.
//!
//! A sample's weight is large where nothing else explains its group, and negative towards groups that it resembles and
//! is not in. The solution is closed, so the weights without any set of samples follow exactly, with no refit.

use rayon::prelude::*;
use spoor_kernels::cpu::accumulate_product;

use super::matrix::{plain, product, transposed};
use crate::graph::Graph;

const PENALTY: f32 = 0.1;

pub(super) struct Ridge {
    /// Of the similarities, with the penalty on their diagonal.
    inverse: Vec<f32>,
    size: usize,
    groups: usize,
    /// A row for each sample, and a column for each group.
    pub weights: Vec<f32>,
}

fn negated(mut values: Vec<f32>) -> Vec<f32> {
    values.iter_mut().for_each(|value| *value = -*value);
    values
}

impl Ridge {
    pub fn fit(graph: &Graph) -> Self {
        let (size, groups) = (graph.size(), graph.members.len());
        let mut matrix = vec![0.0; size * size];
        matrix.par_chunks_mut(size).enumerate().for_each(|(sample, row)| {
            row.copy_from_slice(&graph.overlap(&graph.known.samples[sample]).similarities());
            row[sample] += PENALTY;
        });
        let inverse = invert(matrix, size);
        let row_weights =
            |row: &[f32]| graph.members.iter().map(|members| row[members.clone()].iter().sum()).collect::<Vec<f32>>();
        Self { weights: inverse.chunks_exact(size).flat_map(row_weights).collect(), inverse, size, groups }
    }

    /// The weights of a fit that never saw `hidden`.
    pub fn without(&self, hidden: &[usize]) -> Vec<f32> {
        let rows_of = |matrix: &[f32], columns: usize| -> Vec<f32> {
            hidden.iter().flat_map(|&sample| &matrix[sample * columns..][..columns]).copied().collect()
        };
        let rows = rows_of(&self.inverse, self.size);
        let corner = rows.chunks_exact(self.size).flat_map(|row| hidden.iter().map(|&sample| row[sample])).collect();
        let (corner, own) = (invert(corner, hidden.len()), rows_of(&self.weights, self.groups));
        let residuals = negated(product(plain(&corner, hidden.len()), plain(&own, self.groups)));
        let mut weights = self.weights.clone();
        accumulate_product(&mut weights, transposed(&rows, self.size), plain(&residuals, self.groups));
        hidden.iter().for_each(|&sample| weights[sample * self.groups..][..self.groups].fill(0.0));
        weights
    }
}

/// Of a symmetric, positive definite matrix, through the inverse of its Cholesky factor.
fn invert(matrix: Vec<f32>, size: usize) -> Vec<f32> {
    let root = inverse_factor(matrix, size);
    product(transposed(&root, size), plain(&root, size))
}

/// The lower triangular `R` with `RᵀR = matrix⁻¹`. It is found by halves, so that nearly all the work is products.
fn inverse_factor(mut matrix: Vec<f32>, size: usize) -> Vec<f32> {
    if size == 1 {
        return vec![matrix[0].max(1e-6).sqrt().recip()];
    }
    let (top, bottom) = (size / 2, size - size / 2);
    let block = |rows: std::ops::Range<usize>, columns: std::ops::Range<usize>| -> Vec<f32> {
        rows.flat_map(|row| &matrix[row * size..][columns.clone()]).copied().collect()
    };
    let first = inverse_factor(block(0..top, 0..top), top);
    let below = product(plain(&block(top..size, 0..top), top), transposed(&first, top));
    let (mut rest, minus_below) = (block(top..size, top..size), negated(below.clone()));
    accumulate_product(&mut rest, plain(&minus_below, top), transposed(&below, top));
    let second = inverse_factor(rest, bottom);
    let corner = product(plain(&second, bottom), plain(&product(plain(&minus_below, top), plain(&first, top)), top));

    matrix.fill(0.0);
    for (index, row) in matrix.chunks_exact_mut(size).enumerate() {
        match index.checked_sub(top) {
            None => row[..top].copy_from_slice(&first[index * top..][..top]),
            Some(index) => {
                row[..top].copy_from_slice(&corner[index * top..][..top]);
                row[top..].copy_from_slice(&second[index * bottom..][..bottom]);
            }
        }
    }
    matrix
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The weights must solve the smaller system, which holds nothing of the hidden samples or their groups.
    #[test]
    fn hiding_samples_gives_the_fit_that_never_saw_them() {
        let graph = super::super::tests::small_graph();
        let (hidden, groups) = ([0, 1, 7, 20], graph.members.len());
        let weights = Ridge::fit(&graph).without(&hidden);
        for sample in (0..graph.size()).filter(|sample| !hidden.contains(sample)) {
            let mut row = graph.overlap(&graph.known.samples[sample]).similarities();
            row[sample] += PENALTY;
            for (group, fitted) in product(plain(&row, graph.size()), plain(&weights, groups)).into_iter().enumerate() {
                assert!((fitted - f32::from(graph.group_of(sample) == Some(group))).abs() < 1e-3, "{sample}: {fitted}");
            }
        }
        assert!(hidden.iter().all(|sample| weights[sample * groups..][..groups].iter().all(|&weight| weight == 0.0)));
    }
}
