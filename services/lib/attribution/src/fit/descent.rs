//! Fits the network to episodes, and calibrates it on others.

use candle_core::{Device, Error, Result, Tensor};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;
use spoor_kernels::Backend;
use spoor_model::{
    Calibration, Parameter, Parameters,
    fit::{AdamW, Autodiff, Batches, Variables},
};

use super::{
    Balance,
    episodes::{Episode, Episodes, Purpose},
};
use crate::model::{judge::Judge, network::Network};

const BATCH: usize = 48;
const PASSES: usize = 5;
const STEPS: std::ops::RangeInclusive<usize> = 120..=500;
const LEARNING_RATE: f32 = 0.015;
/// Strong, or the network learns to tell the training groups by their quirks, and is sure of itself on strangers.
const WEIGHT_DECAY: f32 = 3.5;

/// Also returns its loss on the episodes that it did not learn from, with each group counting the same.
pub(super) fn fit(episodes: &Episodes, balance: Balance, seed: u64) -> Result<(Judge, f32)> {
    let with = |purpose| episodes.all.iter().filter(move |episode| episode.purpose == purpose);
    let weighted = |episode| match (balance, episode) {
        (Balance::ClassWeights, &Episode { group: Some(group), .. }) => (episode, episodes.boosts[group]),
        _ => (episode, 1.0),
    };
    let synthetic = with(Purpose::Synthetic).filter(|_| balance == Balance::Smote);
    let examples: Vec<(&Episode, f32)> = with(Purpose::Training).chain(synthetic).map(weighted).collect();
    let steps = (PASSES * with(Purpose::Training).count() / BATCH).clamp(*STEPS.start(), *STEPS.end());
    let mut judge = Judge::new(descend(&examples, steps, seed)?, Calibration::default()).map_err(Error::msg)?;

    let (mut outcomes, mut losses) = (Vec::new(), vec![(0.0, 0.0); episodes.boosts.len() + 1]);
    for episode in with(Purpose::Calibration) {
        let log_odds = judge.log_odds(&episode.neighbourhood);
        let probabilities = || log_odds.iter().map(|&odds| spoor_model::sigmoid(odds));
        let right = episode.answer.and_then(|answer| probabilities().nth(answer));
        let (total, count) = &mut losses[episode.group.map_or(0, |group| group + 1)];
        *total -= right.unwrap_or(1.0 - probabilities().sum::<f32>()).max(1e-6).ln();
        *count += 1.0;
        outcomes.extend(log_odds.iter().enumerate().map(|(place, &odds)| (odds, episode.answer == Some(place))));
    }
    // One made-up mistake at the top, so that a lucky run of a few episodes does not read as certainty.
    outcomes.extend(outcomes.iter().map(|outcome| outcome.0).reduce(f32::max).map(|odds| (odds, false)));
    judge.calibration = Calibration::fit(outcomes);
    losses.retain(|(_, count)| *count > 0.0);
    Ok((judge, losses.iter().map(|(total, count)| total / count).sum::<f32>() / losses.len().max(1) as f32))
}

fn descend(examples: &[(&Episode, f32)], steps: usize, seed: u64) -> Result<Parameters> {
    let (mut rng, mut parameters) = (Xoshiro256PlusPlus::seed_from_u64(seed), Parameters::new());
    Network::build(&mut |request| {
        parameters.insert(request.name.clone(), Parameter::initial(&request, &mut rng));
        Result::Ok(())
    })?;
    let (b, mut optimiser) = (Autodiff::new(None), AdamW::new(LEARNING_RATE, WEIGHT_DECAY, steps));
    let mut batches = Batches::new(examples, BATCH);
    for _ in 0..if examples.is_empty() { 0 } else { steps } {
        let mut variables = Variables::default();
        let network =
            Network::build(&mut |request| variables.track(&request.name, &parameters[&request.name], &Device::Cpu))?;
        let gradients = variables.gradients([loss(&network, &b, &batches.draw(&mut rng))?.backward()?])?;
        optimiser.step(&mut parameters, &gradients);
    }
    Ok(parameters)
}

/// Cross-entropy over each episode's candidates and "none of these".
fn loss(network: &Network<Tensor>, b: &Autodiff, batch: &[&(&Episode, f32)]) -> Result<Tensor> {
    let neighbourhoods: Vec<_> = batch.iter().map(|(episode, _)| &episode.neighbourhood).collect();
    let logits = network.logits(b, &neighbourhoods)?.clamp(-30.0_f32, 30.0_f32)?;
    let total: f32 = batch.iter().map(|(_, weight)| weight).sum();
    let (mut owners, mut targets) = (Vec::new(), Vec::new());
    for ((episode, weight), owner) in batch.iter().zip(0_u32..) {
        for place in 0..episode.neighbourhood.candidates.len() {
            owners.push(owner);
            targets.push(if episode.answer == Some(place) { weight / total } else { 0.0 });
        }
    }
    let weights = b.matrix(&batch.iter().map(|(_, weight)| weight / total).collect::<Vec<_>>(), 1)?;
    let sums = weights.ones_like()?.index_add(&Tensor::new(owners, &Device::Cpu)?, &logits.exp()?, 0)?;
    (sums.log()? * weights)?.sum_all()? - (logits * b.matrix(&targets, 1)?)?.sum_all()?
}
