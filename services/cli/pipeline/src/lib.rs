//! The cores of the graph, inference and correlation services, joined in one process.

mod backup;
mod live;
mod overlap;
mod pipeline;
mod state_directory;
mod triage;

pub use backup::{back_up, restore};
pub use live::Live;
pub use pipeline::Pipeline;
pub use triage::{Triage, VerdictUse};
