//! The tenant's moving statistics of the model's inputs.

use serde::{Deserialize, Serialize};

/// Kept from one step to the next.
const DECAY: f32 = 0.99;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Statistics {
    pub mean: Vec<f32>,
    mean_square: Vec<f32>,
    steps: u32,
}

impl Statistics {
    /// Blends in one step's rows. The first steps are a plain mean, so that there is no start value to unlearn.
    pub fn update<'a>(&mut self, rows: impl Iterator<Item = &'a [f32]>) {
        let (mut sum, mut squares, mut count) = (Vec::new(), Vec::new(), 0.0);
        for row in rows {
            sum.resize(row.len(), 0.0);
            squares.resize(row.len(), 0.0);
            for ((sum, square), x) in sum.iter_mut().zip(&mut squares).zip(row) {
                *sum += x;
                *square += x * x;
            }
            count += 1.0;
        }
        if sum.is_empty() {
            return;
        }
        self.steps = self.steps.saturating_add(1);
        let weight = (self.steps as f32).recip().max(1.0 - DECAY);
        for (average, totals) in [(&mut self.mean, sum), (&mut self.mean_square, squares)] {
            average.resize(totals.len(), 0.0);
            for (average, total) in average.iter_mut().zip(totals) {
                *average += weight * (total / count - *average);
                // A feature that stays at zero would decay into subnormal numbers, which are slow.
                *average *= f32::from(average.abs() > 1e-12);
            }
        }
    }

    pub fn deviation(&self) -> Vec<f32> {
        self.mean.iter().zip(&self.mean_square).map(|(mean, square)| (square - mean * mean).max(0.0).sqrt()).collect()
    }
}
