//! Each operation as its definition, in `f64`, with nothing fused.

use std::convert::Infallible;

use spoor_kernels::Backend;

pub struct Reference;

#[derive(Clone)]
pub struct Rows {
    values: Vec<f64>,
    columns: usize,
}

type Made = Result<Rows, Infallible>;

impl Rows {
    fn make(rows: usize, columns: usize, value: impl Fn(usize, usize) -> f64) -> Made {
        Ok(Self { values: (0..rows * columns).map(|i| value(i / columns, i % columns)).collect(), columns })
    }

    fn map(&self, value: impl Fn(f64, usize, usize) -> f64) -> Made {
        Self::make(self.len(), self.columns, |row, column| value(self.row(row)[column], row, column))
    }

    fn len(&self) -> usize {
        self.values.len() / self.columns
    }

    /// Rows repeat downwards.
    fn row(&self, row: usize) -> &[f64] {
        &self.values[row % self.len() * self.columns..][..self.columns]
    }
}

/// Query `i` attends over the rows `span(i)`.
fn attend(
    [queries, keys, values]: [&Rows; 3],
    heads: usize,
    span: impl Fn(usize) -> std::ops::Range<usize>,
) -> (Rows, Rows) {
    let (width, size) = (queries.columns, queries.columns / heads);
    let (mut output, mut weights) = (vec![0.0; queries.values.len()], vec![0.0; keys.len()]);
    for (query, head) in (0..queries.len()).flat_map(|query| (0..heads).map(move |head| (query, head))) {
        let columns = head * size..(head + 1) * size;
        let dot = |key: usize| columns.clone().map(|i| queries.row(query)[i] * keys.row(key)[i]).sum::<f64>();
        let scores: Vec<f64> = span(query).map(|key| dot(key) / (size as f64).sqrt()).collect();
        let most = scores.iter().copied().fold(f64::MIN, f64::max);
        let total: f64 = scores.iter().map(|score| (score - most).exp()).sum();
        for (key, score) in span(query).zip(scores) {
            let weight = (score - most).exp() / total;
            weights[key] += weight / heads as f64;
            columns.clone().for_each(|i| output[query * width + i] += weight * values.row(key)[i]);
        }
    }
    (Rows { values: output, columns: width }, Rows { values: weights, columns: 1 })
}

impl Backend for Reference {
    type Matrix = Rows;
    type Adjacency = Vec<usize>;
    type Error = Infallible;

    fn matrix(&self, values: &[f32], columns: usize) -> Made {
        Ok(Rows { values: values.iter().copied().map(f64::from).collect(), columns })
    }

    fn values(&self, matrix: Rows) -> Result<Vec<f32>, Infallible> {
        Ok(matrix.values.into_iter().map(|value| value as f32).collect())
    }

    fn adjacency(&self, offsets: &[u32]) -> Result<Vec<usize>, Infallible> {
        Ok(offsets.iter().map(|&offset| offset as usize).collect())
    }

    fn linear(&self, input: &Rows, weight: &Rows, bias: &Rows) -> Made {
        let mut values = bias.values.repeat(input.len());
        for (row, sums) in values.chunks_exact_mut(weight.columns).enumerate() {
            for (factor, weights) in input.row(row).iter().zip(weight.values.chunks_exact(weight.columns)) {
                sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += factor * weight);
            }
        }
        Ok(Rows { values, columns: weight.columns })
    }

    fn add(&self, left: Rows, right: &Rows) -> Made {
        left.map(|x, row, column| x + right.row(row)[column])
    }

    fn activate_edges(&self, edges: Rows, nodes: &Rows, offsets: &Vec<usize>, residual: Option<&Rows>) -> Made {
        edges.map(|x, edge, column| {
            let node = offsets.partition_point(|&offset| offset <= edge) - 1;
            (x + nodes.row(node)[column]).max(0.0) + residual.map_or(0.0, |residual| residual.row(edge)[column])
        })
    }

    fn scale(&self, matrix: Rows, factor: f32) -> Made {
        matrix.map(|x, _, _| x * f64::from(factor))
    }

    fn relu(&self, matrix: Rows) -> Made {
        matrix.map(|x, _, _| x.max(0.0))
    }

    fn layer_norm(&self, input: &Rows, scale: &Rows, shift: &Rows) -> Made {
        let moments = |row: &[f64]| {
            let mean = row.iter().sum::<f64>() / row.len() as f64;
            (mean, row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / row.len() as f64)
        };
        let moments: Vec<_> = input.values.chunks_exact(input.columns).map(moments).collect();
        input.map(|x, row, column| {
            let (mean, variance) = moments[row];
            (x - mean) / (variance + f64::from(Self::LAYER_NORM_EPSILON)).sqrt() * scale.values[column]
                + shift.values[column]
        })
    }

    fn adaptive_norm(&self, input: &Rows, mean: &Rows, deviation: &Rows, scale: &Rows, shift: &Rows) -> Made {
        input.map(|x, row, i| {
            (x - mean.row(row)[i]) / (deviation.row(row)[i] + f64::from(Self::DEVIATION_FLOOR)) * scale.values[i]
                + shift.values[i]
        })
    }

    fn graph_attention(
        &self,
        queries: &Rows,
        keys: &Rows,
        values: &Rows,
        offsets: &Vec<usize>,
        heads: usize,
    ) -> Result<(Rows, Rows), Infallible> {
        Ok(attend([queries, keys, values], heads, |node| offsets[node]..offsets[node + 1]))
    }

    fn sequence_attention(&self, queries: &Rows, keys: &Rows, values: &Rows, length: usize, heads: usize) -> Made {
        let first = |query: usize| query / (queries.len() * length / keys.len()) * length;
        Ok(attend([queries, keys, values], heads, |query| first(query)..first(query) + length).0)
    }

    fn last_rows(&self, matrix: &Rows, length: usize) -> Made {
        Rows::make(matrix.len() / length, matrix.columns, |row, column| matrix.row((row + 1) * length - 1)[column])
    }
}
