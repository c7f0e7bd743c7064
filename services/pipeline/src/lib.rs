//! The cores of the graph, inference and correlation services, joined in one process.

mod pipeline;
mod state_directory;
mod triage;

pub use pipeline::Pipeline;
pub use triage::Triage;
