//! A fitted network with its calibration: from a neighbourhood to probabilities.

use spoor_kernels::{
    Backend,
    cpu::{Cpu, Matrix},
};
use spoor_model::{Calibration, Parameters, sigmoid};

use super::network::Network;
use crate::graph::Neighbourhood;

/// Isotonic regression is flat at its ends. This much of the raw probability keeps samples there in order.
const RAW_SHARE: f32 = 0.02;

pub(crate) struct Judge {
    pub parameters: Parameters,
    pub calibration: Calibration,
    network: Network<Matrix>,
}

impl Judge {
    /// Fails with the name of a parameter that is missing or misshapen.
    pub fn new(parameters: Parameters, calibration: Calibration) -> Result<Self, String> {
        let network = Network::build(&mut |request| {
            let fits = |found: &&spoor_model::Parameter| found.values.len() == request.rows * request.columns;
            let values = &parameters.get(&request.name).filter(fits).ok_or(request.name.clone())?.values;
            Ok::<_, String>(Matrix::new(values.clone(), request.columns))
        })?;
        Ok(Self { parameters, calibration, network })
    }

    /// For each candidate, the log-odds that it is the one and not another or none.
    pub fn log_odds(&self, sample: &Neighbourhood) -> Vec<f32> {
        let cpu = Cpu::default();
        let Ok(logits) = self.network.logits(&cpu, &[sample]).and_then(|logits| cpu.values(logits));
        let odds: Vec<f64> = logits.iter().map(|&logit| f64::from(logit.clamp(-60.0, 60.0)).exp()).collect();
        let others = |own: usize| (0..odds.len()).filter(|&other| other != own).map(|other| odds[other]).sum::<f64>();
        (0..odds.len()).map(|own| (odds[own] / (1.0 + others(own))).ln() as f32).collect()
    }

    /// Groups with their probabilities, best first.
    pub fn rank(&self, sample: &Neighbourhood) -> Vec<(usize, f32)> {
        let calibrated = |odds: f32| (1.0 - RAW_SHARE) * self.calibration.probability(odds) + RAW_SHARE * sigmoid(odds);
        let groups = sample.candidates.iter().map(|candidate| candidate.group);
        let mut ranked: Vec<(usize, f32)> = groups.zip(self.log_odds(sample).into_iter().map(calibrated)).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        // Each was calibrated alone, so the later ones may have to give way.
        let mut left = 1.0_f32;
        for (_, probability) in &mut ranked {
            *probability = probability.min(left);
            left -= *probability;
        }
        ranked
    }
}
