//! What each step of gradient descent needs, whatever the network.

use candle_core::{Device, Result, Tensor, Var, backprop::GradStore};
use rand::{Rng, seq::SliceRandom};

use super::Gradients;
use crate::Parameter;

/// Draws batches without replacement, and shuffles again when too few examples are left.
pub struct Batches<'a, T> {
    examples: &'a [T],
    size: usize,
    queue: Vec<&'a T>,
}

impl<'a, T> Batches<'a, T> {
    pub fn new(examples: &'a [T], size: usize) -> Self {
        Self { examples, size, queue: Vec::new() }
    }

    pub fn draw(&mut self, rng: &mut impl Rng) -> Vec<&'a T> {
        if self.queue.len() < self.size {
            self.queue = self.examples.iter().collect();
            self.queue.shuffle(rng);
        }
        self.queue.split_off(self.queue.len().saturating_sub(self.size))
    }
}

/// The parameters whose gradients one step wants, by name.
#[derive(Default)]
pub struct Variables(Vec<(String, Tensor)>);

impl Variables {
    pub fn track(&mut self, name: &str, Parameter { values, columns }: &Parameter, device: &Device) -> Result<Tensor> {
        let variable = Var::from_slice(values, (values.len() / columns, *columns), device)?.into_inner();
        self.0.push((name.to_owned(), variable.clone()));
        Ok(variable)
    }

    /// Sums over the backward passes, in their order.
    pub fn gradients(&self, passes: impl IntoIterator<Item = GradStore>) -> Result<Gradients> {
        let mut gradients = Gradients::new();
        for pass in passes {
            for (name, variable) in &self.0 {
                let Some(gradient) = pass.get(variable) else { continue };
                let sum = gradients.entry(name.clone()).or_insert_with(|| vec![0.0; variable.elem_count()]);
                for (sum, value) in sum.iter_mut().zip(gradient.flatten_all()?.to_vec1::<f32>()?) {
                    *sum += value;
                }
            }
        }
        Ok(gradients)
    }
}
