//! Gradient descent on labelled snapshots.

mod adamw;
mod affine;
mod autodiff;
mod descent;
mod example;

use std::collections::BTreeMap;

pub use adamw::{AdamW, Gradients};
pub use affine::{affine, product};
pub use autodiff::Autodiff;
pub use candle_core::Device;
use candle_core::{Result, Tensor};
pub use descent::{Batches, Variables};
pub use example::{EdgeLabel, Example};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;
use spoor_kernels::Backend;

use crate::{
    Model, Parameters,
    features::CLASSES,
    inference::{Input, Stage},
    network::Network,
};

/// On the CPU a batch is always cut into this many parts, so that the weights do not depend on the number of cores.
const SHARDS: usize = 4;
const WEIGHT_DECAY: f32 = 0.05;

/// The first layer is fitted and frozen before the rest, so that the cached embeddings which the rest is trained on
/// are the ones that it will see in service.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    First,
    Rest,
}

#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    pub part: Part,
    pub steps: usize,
    pub batch: usize,
    pub learning_rate: f32,
    pub seed: u64,
}

/// `progress` hears each step's loss.
pub fn fit(
    model: &Model,
    examples: &[Example],
    schedule: Schedule,
    device: &Device,
    progress: &mut dyn FnMut(f32),
) -> Result<Model> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(schedule.seed);
    let mut parameters = model.parameters().clone();
    let mut optimiser = AdamW::new(schedule.learning_rate, WEIGHT_DECAY, schedule.steps);
    let mut frozen = BTreeMap::new();
    for (name, parameter) in &parameters {
        if name.starts_with(Network::<Tensor>::FIRST) != (schedule.part == Part::First) {
            frozen.insert(name.clone(), Autodiff::on(device, None).matrix(&parameter.values, parameter.columns)?);
        }
    }
    let step = Step { model, frozen, part: schedule.part, device };
    let mut batches = Batches::new(examples, schedule.batch);
    for _ in 0..schedule.steps {
        let batch = batches.draw(&mut rng);
        let (loss, gradients) = step.gradients(&parameters, &batch, rng.random())?;
        progress(loss);
        optimiser.step(&mut parameters, &gradients);
    }
    Model::new(model.card().shape, model.card().operating.clone(), parameters).map_err(candle_core::Error::wrap)
}

/// What is the same in every step.
struct Step<'a> {
    model: &'a Model,
    frozen: BTreeMap<String, Tensor>,
    part: Part,
    device: &'a Device,
}

impl Step<'_> {
    /// Also returns the batch's loss.
    fn gradients(&self, parameters: &Parameters, batch: &[&Example], seed: u64) -> Result<(f32, Gradients)> {
        let mut variables = Variables::default();
        let network = self.model.network(|name, _| match self.frozen.get(name) {
            Some(tensor) => Ok(tensor.clone()),
            None => variables.track(name, &parameters[name], self.device),
        })?;

        let size = batch.len().div_ceil(if self.device.is_cpu() { SHARDS } else { 1 }).max(1);
        let shards = batch.par_chunks(size).enumerate().map(|(index, shard)| {
            let backend = Autodiff::on(self.device, Some(seed ^ index as u64));
            let loss = (loss(&network, &backend, shard, self.part)? / batch.len() as f64)?;
            Ok((loss.to_scalar::<f32>()?, loss.backward()?))
        });
        let (losses, passes): (Vec<f32>, Vec<_>) = shards.collect::<Result<Vec<_>>>()?.into_iter().unzip();
        Ok((losses.iter().sum(), variables.gradients(passes)?))
    }
}

/// Cross-entropy of each host, plus that of its edges' behaviours.
fn loss(network: &Network<Tensor>, b: &Autodiff, examples: &[&Example], part: Part) -> Result<Tensor> {
    let input = Input::stack(&examples.iter().map(|example| Input::from(&example.input)).collect::<Vec<_>>());
    let output = network.apply(b, if part == Part::First { Stage::Embed } else { Stage::Score }, (&input).into())?;
    let signs: Vec<f32> = examples.iter().map(|example| if example.hostile { -1.0 } else { 1.0 }).collect();
    let wrongness = (output.logits * b.matrix(&signs, 1)?)?;
    let hosts = (wrongness.relu()? + (wrongness.abs()?.neg()?.exp()? + 1.0)?.log()?)?.sum_all()?;

    let mut targets = Vec::new();
    for example in examples {
        // A scan fills the neighbourhood with hostile edges; together they count as much as one beacon.
        let hostile = example.edges.iter().filter(|label| matches!(label, EdgeLabel::Hostile(_))).count();
        for label in &example.edges {
            let mut row = [0.0; CLASSES];
            match label {
                EdgeLabel::Harmless => row[0] = 1.0,
                EdgeLabel::Hostile(behaviour) => row[1 + *behaviour as usize] = (hostile as f32).sqrt().recip(),
                EdgeLabel::Unknown => {}
            }
            targets.extend(row);
        }
    }
    let shifted = output.behaviours.broadcast_sub(&output.behaviours.detach().max_keepdim(1)?)?;
    let totals = product(&shifted.exp()?, &b.matrix(&[1.0; CLASSES * CLASSES], CLASSES)?)?;
    hosts + ((totals.log()? - shifted)? * b.matrix(&targets, CLASSES)?)?.sum_all()?
}
