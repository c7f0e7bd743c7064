//! Turns the graph into the model's input.

mod edge;
mod host;
mod snapshot;

pub use snapshot::Snapshot;
