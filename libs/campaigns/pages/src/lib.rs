//! The console's pages and the one-file report, as HTML with no script and nothing from outside.
//!
//! A view takes what the API gives, and knows nothing of HTTP. Maud escapes every value.

mod attack_graph;
pub mod campaign;
pub mod health;
pub mod host;
pub mod layout;
mod malware;
mod medium;
pub mod queue;
mod report;
pub mod response;
pub mod suppressions;
mod widgets;

pub use maud::Markup;
pub use medium::Medium;
pub use report::report;
