//! The inference service: a pure function from neighbourhoods to scores, with the immutable base weights.

mod engine;
pub mod parity;
#[cfg(feature = "service")]
pub mod service;
pub mod synthetic;
mod tiles;
mod validate;

pub use engine::{Engine, GpuError};
