//! The cores of the graph, inference and correlation services, joined in one process.

mod live;
mod pipeline;
mod state_directory;
mod triage;

pub use live::Live;
pub use pipeline::Pipeline;
pub use triage::Triage;
