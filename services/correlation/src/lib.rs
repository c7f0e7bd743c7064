//! The correlation service: joins findings into campaigns, stores them, and takes verdicts.

mod campaign;
mod correlator;
mod links;
#[cfg(feature = "service")]
pub mod service;
mod store;
mod story;
mod triage;

pub use correlator::Correlator;
pub use store::StoreError;
pub use story::as_text;
pub use triage::{Subject, TriageItem};
