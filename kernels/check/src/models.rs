use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use spoor_engine::Engine;
use spoor_kernels::cuda::Gpu;
use spoor_model::{Model, ModelError, Operating, Shape};

use crate::Choice;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Size {
    /// The shipped weights.
    Default,
    /// Random weights.
    Large,
}

impl Size {
    pub fn model(self) -> Result<Model, ModelError> {
        match self {
            Self::Default => Model::shipped(),
            Self::Large => random(Shape::LARGE),
        }
    }
}

/// Unlike in an untrained model nothing is zero, so every parameter shows in the answer.
pub fn random(shape: Shape) -> Result<Model, ModelError> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut parameters = Model::untrained(shape, 1)?.parameters().clone();
    for parameter in parameters.values_mut() {
        let bound = (0.03 / (parameter.values.len() / parameter.columns) as f32).sqrt();
        parameter.values.iter_mut().for_each(|value| *value += rng.random_range(-bound..bound));
    }
    Model::new(shape, Operating::silent(), parameters)
}

pub fn engine(model: &Model, choice: Choice) -> anyhow::Result<Engine> {
    Ok(match choice {
        Choice::Cuda => Engine::on_gpu(model, &Gpu::open()?)?,
        _ => Engine::on_cpu(model, choice.cpu()?, choice.cpu()?),
    })
}
