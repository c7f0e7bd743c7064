//! Isotonic regression from log-odds to probability.

use serde::{Deserialize, Serialize};

pub fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}

/// A rising, piecewise linear map. With no knots it is the sigmoid.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    knots: Vec<(f32, f32)>,
}

impl Calibration {
    /// Pools adjacent violators.
    pub fn fit(mut outcomes: Vec<(f32, bool)>) -> Self {
        struct Pool {
            logits: f64,
            positives: f64,
            count: f64,
        }
        outcomes.sort_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)));
        let mut pools: Vec<Pool> = Vec::new();
        for (logit, positive) in outcomes {
            let mut pool = Pool { logits: f64::from(logit), positives: f64::from(u8::from(positive)), count: 1.0 };
            while let Some(last) = pools.pop_if(|last| last.positives / last.count >= pool.positives / pool.count) {
                pool.logits += last.logits;
                pool.positives += last.positives;
                pool.count += last.count;
            }
            pools.push(pool);
        }
        Self { knots: pools.iter().map(|p| ((p.logits / p.count) as f32, (p.positives / p.count) as f32)).collect() }
    }

    pub fn probability(&self, logit: f32) -> f32 {
        let (below, above) = self.knots.split_at(self.knots.partition_point(|knot| knot.0 <= logit));
        match (below.last(), above.first()) {
            (Some(low), Some(high)) => low.1 + (high.1 - low.1) * (logit - low.0) / (high.0 - low.0),
            (Some(end), None) | (None, Some(end)) => end.1,
            (None, None) => sigmoid(logit),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn violators_are_pooled_and_the_rest_interpolated() {
        let calibration = Calibration::fit(vec![(0.0, false), (1.0, true), (3.0, false), (4.0, true)]);
        let probabilities = [-9.0, 1.0, 2.0, 3.0, 9.0].map(|logit| calibration.probability(logit));
        assert_eq!(probabilities, [0.0, 0.25, 0.5, 0.75, 1.0]);
    }
}
