//! The inference service: a pure function from neighbourhoods to scores, with the immutable base weights.

mod engine;
mod validate;

pub use engine::Engine;
