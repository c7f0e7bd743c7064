//! The optimiser.

use std::collections::BTreeMap;

use crate::Parameters;

const MAX_GRADIENT_NORM: f32 = 1.0;

/// By parameter name. A parameter that has none is left as it is.
pub type Gradients = BTreeMap<String, Vec<f32>>;

/// AdamW with clipped gradients, a warm-up and a linear decay. Only parameters named `*.weight` decay.
pub struct AdamW {
    learning_rate: f32,
    weight_decay: f32,
    steps: usize,
    taken: i32,
    moments: BTreeMap<String, Vec<(f32, f32)>>,
}

impl AdamW {
    pub fn new(learning_rate: f32, weight_decay: f32, steps: usize) -> Self {
        Self { learning_rate, weight_decay, steps, taken: 0, moments: BTreeMap::new() }
    }

    pub fn step(&mut self, parameters: &mut Parameters, gradients: &Gradients) {
        self.taken += 1;
        let norm = gradients.values().flatten().map(|&g| f64::from(g * g)).sum::<f64>().sqrt() as f32;
        let clip = (MAX_GRADIENT_NORM / norm).min(1.0);
        let done = self.taken as f32 / self.steps as f32;
        let rate = self.learning_rate * (done / 0.03).min(1.02 - done);
        let corrections = (1.0 - 0.9_f32.powi(self.taken), 1.0 - 0.99_f32.powi(self.taken));
        for (name, parameter) in parameters {
            let Some(gradient) = gradients.get(name) else { continue };
            let decay = if name.ends_with(".weight") { self.weight_decay } else { 0.0 };
            let moments = self.moments.entry(name.clone()).or_insert_with(|| vec![(0.0, 0.0); gradient.len()]);
            for ((value, gradient), (mean, square)) in parameter.values.iter_mut().zip(gradient).zip(moments) {
                *mean = 0.9 * *mean + 0.1 * gradient * clip;
                *square = 0.99 * *square + 0.01 * (gradient * clip).powi(2);
                *value -= rate * (*mean / corrections.0 / ((*square / corrections.1).sqrt() + 1e-8) + decay * *value);
            }
        }
    }
}
