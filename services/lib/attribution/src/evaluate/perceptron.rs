//! Three baselines in one: logistic regression, a network with one hidden layer, and that network as a GCN.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use spoor_model::{
    Parameter, Parameters,
    fit::{AdamW, Gradients},
};

use super::problem::{Problem, Sparse};
use crate::fit::matrix::{plain, product, transposed};

const STEPS: usize = 60;
const HIDDEN: usize = 96;
const DROPOUT: f32 = 0.5;
const FIRST: &str = "first.weight";
const SECOND: &str = "second.weight";

#[derive(Clone, Copy)]
pub(super) enum Shape<'a> {
    Logistic,
    Hidden,
    /// Each layer's output is averaged over these edges.
    Convolved(&'a Sparse),
}

fn add_scaled(total: &mut [f32], part: &[f32], factor: f32) {
    total.iter_mut().zip(part).for_each(|(total, part)| *total += factor * part);
}

/// `sparse · dense`.
fn gather(sparse: &[Vec<(u32, f32)>], dense: &[f32], width: usize) -> Vec<f32> {
    let mut output = vec![0.0; sparse.len() * width];
    for (row, entries) in output.chunks_exact_mut(width).zip(sparse) {
        entries.iter().for_each(|&(at, factor)| add_scaled(row, &dense[at as usize * width..][..width], factor));
    }
    output
}

/// `sparseᵀ · dense`, which has `rows` rows.
fn scatter(sparse: &[Vec<(u32, f32)>], dense: &[f32], width: usize, rows: usize) -> Vec<f32> {
    let mut output = vec![0.0; rows * width];
    for (row, entries) in dense.chunks_exact(width).zip(sparse) {
        entries.iter().for_each(|&(at, factor)| add_scaled(&mut output[at as usize * width..][..width], row, factor));
    }
    output
}

impl Shape<'_> {
    fn convolve(self, values: Vec<f32>, width: usize) -> Vec<f32> {
        let Self::Convolved(edges) = self else { return values };
        gather(&edges[..values.len() / width], &values, width)
    }

    fn convolve_back(self, gradient: Vec<f32>, width: usize) -> Vec<f32> {
        let Self::Convolved(edges) = self else { return gradient };
        scatter(edges, &gradient, width, gradient.len() / width)
    }

    /// The hidden layer, and each row's probabilities.
    fn forward(
        self,
        parameters: &Parameters,
        rows: &[Vec<(u32, f32)>],
        mut keep: impl FnMut() -> f32,
    ) -> [Vec<f32>; 2] {
        let first = &parameters[FIRST];
        let mut hidden = self.convolve(gather(rows, &first.values, first.columns), first.columns);
        let (mut output, groups) = match parameters.get(SECOND) {
            None => (std::mem::take(&mut hidden), first.columns),
            Some(Parameter { values, columns }) => {
                hidden.iter_mut().for_each(|value| *value = value.max(0.0) * keep());
                (self.convolve(product(plain(&hidden, HIDDEN), plain(values, *columns)), *columns), *columns)
            }
        };
        for row in output.chunks_exact_mut(groups) {
            let most = row.iter().copied().fold(f32::MIN, f32::max);
            row.iter_mut().for_each(|value| *value = (*value - most).exp());
            let total: f32 = row.iter().sum();
            row.iter_mut().for_each(|value| *value /= total);
        }
        [hidden, output]
    }
}

/// For each sample to judge, the probability of each group. Training is full-batch, with balanced class weights.
pub(super) fn probabilities(problem: &Problem, shape: Shape, seed: u64) -> Vec<f32> {
    let Problem { rows, columns, labels, groups } = problem;
    let (train, groups, mut rng) = (&rows[..labels.len()], *groups, Xoshiro256PlusPlus::seed_from_u64(seed));
    let mut random = |rows: usize, columns: usize, bound: f32| Parameter {
        columns,
        values: (0..rows * columns).map(|_| bound * (2.0 * rng.random::<f32>() - 1.0)).collect(),
    };
    let (layers, mut optimiser) = match shape {
        Shape::Logistic => (vec![(FIRST, random(*columns, groups, 0.0))], AdamW::new(0.3, 0.1, STEPS)),
        _ => (
            vec![(FIRST, random(*columns, HIDDEN, 0.02)), (SECOND, random(HIDDEN, groups, 0.15))],
            AdamW::new(0.03, 0.1, STEPS),
        ),
    };
    let mut parameters: Parameters = layers.into_iter().map(|(name, layer)| (name.to_owned(), layer)).collect();
    let mut sizes = vec![0.0_f32; groups];
    labels.iter().for_each(|&group| sizes[group] += 1.0);

    for _ in 0..STEPS {
        let keep = || f32::from(rng.random::<f32>() >= DROPOUT) / (1.0 - DROPOUT);
        let [hidden, mut error] = shape.forward(&parameters, train, keep);
        for (row, &group) in error.chunks_exact_mut(groups).zip(labels) {
            row[group] -= 1.0;
            row.iter_mut().for_each(|value| *value /= sizes[group] * groups as f32);
        }
        let (mut error, mut gradients) = (shape.convolve_back(error, groups), Gradients::new());
        if let Some(second) = parameters.get(SECOND) {
            gradients.insert(SECOND.into(), product(transposed(&hidden, HIDDEN), plain(&error, groups)));
            error = product(plain(&error, groups), transposed(&second.values, groups));
            error
                .iter_mut()
                .zip(&hidden)
                .for_each(|(error, &value)| *error *= f32::from(value > 0.0) / (1.0 - DROPOUT));
            error = shape.convolve_back(error, HIDDEN);
        }
        gradients.insert(FIRST.into(), scatter(train, &error, parameters[FIRST].columns, *columns));
        optimiser.step(&mut parameters, &gradients);
    }
    let [_, mut output] = shape.forward(&parameters, rows, || 1.0);
    output.split_off(labels.len() * groups)
}
