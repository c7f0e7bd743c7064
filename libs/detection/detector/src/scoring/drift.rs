//! Calibration without labels. Nearly all hosts are clean, so a tenant whose ordinary hosts score higher than the
//! training data's did is a tenant that the model finds strange, and its threshold rises by the difference.

use serde::{Deserialize, Serialize};

const LOWEST: f32 = -16.0;
const BINS: usize = 128;
const BINS_PER_LOGIT: f32 = 4.0;
const DAILY_DECAY: f32 = 0.85;
const MIN_HOST_DAYS: f32 = 100.0;
/// The share of the difference that is added to the threshold.
const SHIFT_SHARE: f32 = 0.5;
/// A tenant that is largely compromised must not talk its own threshold out of reach.
const MAX_SHIFT: f32 = 1.5;

/// A fading histogram of each host's daily peak of cheap log-odds.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Drift {
    bins: Vec<f32>,
    upper_decile: Option<f32>,
}

impl Drift {
    pub fn close_day(&mut self, peaks: impl Iterator<Item = f32>) {
        self.bins.resize(BINS, 0.0);
        for count in &mut self.bins {
            *count *= DAILY_DECAY;
        }
        for peak in peaks {
            self.bins[(((peak - LOWEST) * BINS_PER_LOGIT) as usize).min(BINS - 1)] += 1.0;
        }
        let (total, mut seen) = (self.bins.iter().sum::<f32>(), 0.0);
        let decile = self.bins.iter().position(|count| {
            seen += count;
            seen >= 0.9 * total
        });
        self.upper_decile =
            decile.filter(|_| total >= MIN_HOST_DAYS).map(|bin| LOWEST + (bin as f32 + 0.5) / BINS_PER_LOGIT);
    }

    /// What to take off this tenant's log-odds.
    pub fn shift(&self, usual_peak: f32) -> f32 {
        self.upper_decile.map_or(0.0, |decile| (SHIFT_SHARE * (decile - usual_peak)).clamp(0.0, MAX_SHIFT))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shift(peaks: impl Iterator<Item = f32>) -> f32 {
        let mut drift = Drift::default();
        drift.close_day(peaks);
        drift.shift(-4.0)
    }

    #[test]
    fn a_strange_tenant_is_shifted_but_a_few_victims_or_a_few_hosts_shift_nothing() {
        assert!((shift((0..200).map(|_| -2.0)) - 1.0).abs() < 0.1);
        assert_eq!(shift((0..200).map(|host| if host < 15 { 9.0 } else { -6.0 })), 0.0);
        assert_eq!(shift((0..20).map(|_| 5.0)), 0.0);
    }
}
