//! The core of the correlation service: joins findings and outside signals into campaigns, and takes verdicts.
//!
//! [`Correlator`] is synchronous, keeps everything in SQLite, and reads no clock.

mod assets;
mod attributor;
pub mod audit;
mod campaign;
pub mod containment;
mod correlator;
mod error;
mod events;
pub mod file_story;
pub mod hunt;
mod join;
mod links;
mod lookups;
mod migrations;
pub mod outbox;
pub mod queue;
mod reconciliation;
mod retention;
mod signals;
pub mod store;
mod story;
pub mod suppression;
mod triage;
mod verdicts;

pub use assets::parse_assets;
pub use attributor::Attributor;
pub use campaign::State;
pub use containment::RequestState;
pub use correlator::Correlator;
pub use error::StoreError;
pub use events::{Event, parse_events};
pub use file_story::file_as_text;
pub use hunt::{Hunter, source_name};
pub use outbox::{GRAPH, Notice, SOAR};
pub use queue::{Page, QueueItem, QueueQuery};
pub use reconciliation::{DetectorVerdicts, VerdictCheck};
pub use store::{DATABASE, copy_database};
pub use story::as_text;
pub use suppression::Rule;
pub use triage::{Subject, TriageItem};
