//! Gradient-boosted trees of a fixed depth, on binned features.

use rayon::prelude::*;
use spoor_model::sigmoid;

use super::{COLUMNS, Row};

const TREES: usize = 120;
const DEPTH: usize = 6;
const BINS: usize = 64;
const LEARNING_RATE: f32 = 0.2;
const RIDGE: f32 = 5.0;
/// Each tree sees one row in this many.
const SUBSAMPLE: usize = 3;

/// Complete: node `n`'s children are `2n` and `2n + 1`, and the root is 1.
struct Tree {
    /// A column and a value. Rows above the value go right.
    splits: [(usize, f32); 1 << DEPTH],
    leaves: [f32; 1 << DEPTH],
}

pub(super) struct Trees(Vec<Tree>);

impl Tree {
    fn predict(&self, row: &Row) -> f32 {
        let leaf = (0..DEPTH).fold(1, |node, _| 2 * node + usize::from(row[self.splits[node].0] > self.splits[node].1));
        self.leaves[leaf - (1 << DEPTH)]
    }
}

/// One feature of every row, as the index of its bin.
struct Column {
    upper_bounds: Vec<f32>,
    bins: Vec<u8>,
}

impl Column {
    fn new(rows: &[Row], column: usize) -> Self {
        let (low, high) =
            rows.iter().fold((f32::MAX, f32::MIN), |(low, high), row| (low.min(row[column]), high.max(row[column])));
        let upper_bounds: Vec<f32> =
            (0..BINS - 1).map(|bin| low + (high - low) * bin as f32 / (BINS - 1) as f32).collect();
        Self {
            bins: rows.iter().map(|row| upper_bounds.partition_point(|&bound| bound < row[column]) as u8).collect(),
            upper_bounds,
        }
    }

    /// For each node of one level: the best gain, and the value to split at.
    fn best_splits(&self, sample: &[Sample], level: usize) -> Vec<(f32, f32)> {
        let mut histograms = vec![[(0.0, 0.0); BINS]; 1 << level];
        for sample in sample {
            let bin = &mut histograms[sample.node - (1 << level)][usize::from(self.bins[sample.row])];
            *bin = (bin.0 + sample.gradient, bin.1 + sample.curvature);
        }
        let worth = |gradient: f32, curvature: f32| gradient * gradient / (curvature + RIDGE);
        let best = |histogram: &[(f32, f32); BINS]| {
            let total = histogram.iter().fold((0.0, 0.0), |sum, bin| (sum.0 + bin.0, sum.1 + bin.1));
            let (mut left, mut best) = ((0.0, 0.0), (0.0, f32::MAX));
            for (bin, &bound) in histogram.iter().zip(&self.upper_bounds) {
                left = (left.0 + bin.0, left.1 + bin.1);
                let gain = worth(left.0, left.1) + worth(total.0 - left.0, total.1 - left.1) - worth(total.0, total.1);
                best = if gain > best.0 { (gain, bound) } else { best };
            }
            best
        };
        histograms.iter().map(best).collect()
    }
}

struct Sample {
    row: usize,
    node: usize,
    gradient: f32,
    curvature: f32,
}

impl Trees {
    pub fn fit(rows: &[Row], labels: &[bool]) -> Self {
        let columns: Vec<Column> = (0..COLUMNS).into_par_iter().map(|column| Column::new(rows, column)).collect();
        let (mut trees, mut log_odds) = (Vec::new(), vec![0.0; rows.len()]);
        for round in 0..TREES {
            let sample = |row: usize| {
                let p = sigmoid(log_odds[row]);
                Sample { row, node: 1, gradient: p - f32::from(labels[row]), curvature: p * (1.0 - p) }
            };
            let tree = grow(rows, &columns, (round % SUBSAMPLE..rows.len()).step_by(SUBSAMPLE).map(sample).collect());
            log_odds.par_iter_mut().zip(rows).for_each(|(log_odds, row)| *log_odds += tree.predict(row));
            trees.push(tree);
        }
        Self(trees)
    }

    pub fn log_odds(&self, row: &Row) -> f32 {
        self.0.iter().map(|tree| tree.predict(row)).sum()
    }
}

fn grow(rows: &[Row], columns: &[Column], mut sample: Vec<Sample>) -> Tree {
    let mut splits = [(0, f32::MAX); 1 << DEPTH];
    for level in 0..DEPTH {
        let candidates: Vec<Vec<(f32, f32)>> =
            columns.par_iter().map(|column| column.best_splits(&sample, level)).collect();
        for node in 0..1 << level {
            let column =
                (0..COLUMNS).max_by(|&a, &b| candidates[a][node].0.total_cmp(&candidates[b][node].0)).unwrap_or(0);
            splits[(1 << level) + node] = (column, candidates[column][node].1);
        }
        for sample in &mut sample {
            let (column, bound) = splits[sample.node];
            sample.node = 2 * sample.node + usize::from(rows[sample.row][column] > bound);
        }
    }
    let mut sums = [(0.0, 0.0); 1 << DEPTH];
    for sample in &sample {
        let sum = &mut sums[sample.node - (1 << DEPTH)];
        *sum = (sum.0 + sample.gradient, sum.1 + sample.curvature);
    }
    Tree { splits, leaves: sums.map(|(gradient, curvature)| -LEARNING_RATE * gradient / (curvature + RIDGE)) }
}

#[cfg(test)]
mod tests {
    use super::{super::logistic::Logistic, *};

    #[test]
    fn trees_learn_a_band_and_logistic_regression_a_plane() {
        let row = |index: usize| {
            std::array::from_fn(
                |column| if column < 2 { (index / 40_usize.pow(column as u32) % 40) as f32 / 40.0 } else { 0.0 },
            )
        };
        let rows: Vec<Row> = (0..1600).map(row).collect();
        let right = |labels: &[bool], predict: &dyn Fn(&Row) -> f32| {
            rows.iter().zip(labels).filter(|(row, label)| (predict(row) > 0.0) == **label).count()
        };

        let band: Vec<bool> = rows.iter().map(|row| (0.3..0.6).contains(&row[0]) && row[1] > 0.5).collect();
        let trees = Trees::fit(&rows, &band);
        assert_eq!(right(&band, &|row| trees.log_odds(row)), 1600);

        let plane: Vec<bool> = rows.iter().map(|row| row[0] > row[1]).collect();
        let logistic = Logistic::fit(&rows, &plane);
        assert!(right(&plane, &|row| logistic.log_odds(row)) > 1550);
    }
}
