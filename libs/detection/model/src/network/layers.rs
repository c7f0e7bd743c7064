//! The smallest layers, and how they ask for their parameters.

use spoor_kernels::{Backend, Finish};

/// A parameter that the network needs.
pub struct Request {
    pub name: String,
    pub rows: usize,
    pub columns: usize,
    pub initial: Initial,
}

/// A parameter's value before training.
#[derive(Clone, Copy)]
pub enum Initial {
    Random,
    Constant(f32),
}

pub struct Builder<'a, M, E>(pub &'a mut dyn FnMut(Request) -> Result<M, E>);

impl<M, E> Builder<'_, M, E> {
    pub fn parameter(&mut self, name: String, rows: usize, columns: usize, initial: Initial) -> Result<M, E> {
        (self.0)(Request { name, rows, columns, initial })
    }

    fn linear_from(&mut self, name: &str, inputs: usize, outputs: usize, initial: Initial) -> Result<Linear<M>, E> {
        Ok(Linear {
            weight: self.parameter(format!("{name}.weight"), inputs, outputs, initial)?,
            bias: self.parameter(format!("{name}.bias"), 1, outputs, Initial::Constant(0.0))?,
        })
    }

    pub fn linear(&mut self, name: &str, inputs: usize, outputs: usize) -> Result<Linear<M>, E> {
        self.linear_from(name, inputs, outputs, Initial::Random)
    }

    /// For the end of a residual branch, which then starts as no change at all.
    pub fn zeroed(&mut self, name: &str, inputs: usize, outputs: usize) -> Result<Linear<M>, E> {
        self.linear_from(name, inputs, outputs, Initial::Constant(0.0))
    }

    pub fn norm(&mut self, name: &str, width: usize, scale: f32) -> Result<Norm<M>, E> {
        Ok(Norm {
            scale: self.parameter(format!("{name}.scale"), 1, width, Initial::Constant(scale))?,
            shift: self.parameter(format!("{name}.shift"), 1, width, Initial::Constant(0.0))?,
        })
    }
}

pub struct Linear<M> {
    weight: M,
    bias: M,
}

impl<M> Linear<M> {
    pub fn apply<B: Backend<Matrix = M>>(&self, b: &B, input: &M) -> Result<M, B::Error> {
        b.linear(input, &self.weight, &self.bias)
    }

    pub fn apply_then<B: Backend<Matrix = M>>(&self, b: &B, input: &M, finish: Finish<M>) -> Result<M, B::Error> {
        b.fused_linear(input, &self.weight, &self.bias, finish)
    }
}

pub struct Norm<M> {
    pub scale: M,
    pub shift: M,
}

impl<M> Norm<M> {
    pub fn apply<B: Backend<Matrix = M>>(&self, b: &B, input: &M) -> Result<M, B::Error> {
        b.layer_norm(input, &self.scale, &self.shift)
    }
}
