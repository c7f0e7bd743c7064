//! How dangerous a file is.

use serde::{Deserialize, Serialize};
use spoor_model::sigmoid;

use crate::Report;

pub const DEFAULT_RISK_THRESHOLD: f32 = 0.5;

/// One, then detection, exploits, attribution, reach and anomaly, each from 0 to 1.
pub(crate) type Factors = [f32; 6];
pub(crate) const DETECTION: usize = 1;

/// A logistic function of the factors.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Risk(pub Factors);

impl Default for Risk {
    /// A fifth of the engines reach the default threshold alone. With no engine, nothing short of an exploit does.
    fn default() -> Self {
        Self([-3.5, 6.5, 1.5, 2.0, 0.7, 0.5])
    }
}

pub(crate) fn factors(report: &Report, attribution: f32, platforms: usize, anomaly: f32) -> Factors {
    // Where no engine has looked, likeness to a group's malware stands in for them.
    let detection = report.detections.map_or(attribution / 2.0, |found| 1.0 - (-4.0 * found.ratio()).exp());
    let exploits = 1.0 - 0.3_f32.powi(report.cves.len().min(8) as i32);
    [1.0, detection, exploits, attribution, platforms.saturating_sub(1) as f32 / 3.0, anomaly]
}

impl Risk {
    pub fn of(&self, factors: &Factors) -> f32 {
        sigmoid(self.0.iter().zip(factors).map(|(weight, factor)| weight * factor).sum())
    }

    /// Malware and benign files count equally. The default is the prior, so a few examples move it little.
    #[cfg(feature = "fit")]
    pub fn fit(malicious: &[Factors], benign: &[Factors]) -> Self {
        let (prior, examples) = (Self::default(), malicious.len().min(benign.len()));
        let mut risk = prior;
        for _ in 0..if examples == 0 { 0 } else { 1000 } {
            let mut gradient: Factors = std::array::from_fn(|i| 0.5 * (risk.0[i] - prior.0[i]) / examples as f32);
            for (class, target) in [(malicious, 1.0), (benign, 0.0)] {
                for factors in class {
                    let error = (risk.of(factors) - target) / class.len() as f32;
                    gradient.iter_mut().zip(factors).for_each(|(sum, factor)| *sum += error * factor);
                }
            }
            risk.0.iter_mut().zip(gradient).for_each(|(weight, gradient)| *weight -= 0.5 * gradient);
        }
        risk
    }
}
