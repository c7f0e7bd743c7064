//! The inference engine: a pure function from neighbourhoods to scores, with the immutable base weights.

mod engine;
pub mod parity;
pub mod synthetic;
mod tiles;
pub mod validate;

pub use engine::{Engine, GpuError};
