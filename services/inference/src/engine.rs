use std::convert::Infallible;

use spoor_kernels::{
    Backend,
    cpu::{Cpu, Matrix},
};
use spoor_model::{Model, ModelCard, network::Network};
use spoor_types::inference::{Candidates, Embedded, Inference, InferenceError, Neighbourhoods, Scored};

use crate::validate;

/// A model loaded on the CPU back end. Any number of threads may call it at once.
pub struct Engine {
    backend: Cpu,
    network: Network<Matrix>,
    card: ModelCard,
}

impl Engine {
    pub fn new(model: Model) -> Self {
        let backend = Cpu::default();
        let Ok(network) = model.network(|_, parameter| backend.matrix(&parameter.values, parameter.columns));
        Self { backend, network, card: model.card().clone() }
    }

    pub fn card(&self) -> &ModelCard {
        &self.card
    }

    fn values(&self, matrix: Matrix) -> Vec<f32> {
        let result: Result<_, Infallible> = self.backend.values(matrix);
        let Ok(values) = result;
        values
    }
}

impl Inference for Engine {
    fn embed(&self, graph: &Neighbourhoods) -> Result<Embedded, InferenceError> {
        validate::neighbourhoods(graph)?;
        let Ok(output) = self.network.embed(&self.backend, graph);
        Ok(Embedded {
            embeddings: self.values(output.embeddings),
            screen: self.values(output.logits),
            behaviours: self.values(output.behaviours),
        })
    }

    fn score(&self, candidates: &Candidates) -> Result<Scored, InferenceError> {
        validate::candidates(candidates, self.card.shape)?;
        let Ok(output) = self.network.score(&self.backend, candidates);
        Ok(Scored {
            logits: self.values(output.logits),
            behaviours: self.values(output.behaviours),
            attention: self.values(output.attention),
        })
    }
}
