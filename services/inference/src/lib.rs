//! The inference service: a pure function from neighbourhoods to scores, with the immutable base weights.

mod engine;
#[cfg(feature = "service")]
pub mod service;
mod validate;

pub use engine::Engine;
