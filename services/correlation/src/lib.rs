//! The correlation service: joins findings and outside signals into campaigns, delivers them, and takes verdicts.
//!
//! [`Correlator`] is the synchronous core, over SQLite. [`desk::Desk`] adds what needs a clock and a network: delivery,
//! feeds, the API and the console. [`service`] and `spoor run` each put a desk beside a graph.

mod api;
mod assets;
mod attributor;
mod audit;
mod campaign;
pub mod console;
mod containment;
mod correlator;
pub mod desk;
mod events;
mod file_story;
mod hunt;
mod join;
mod links;
mod outbox;
mod queue;
mod retention;
pub mod service;
mod signals;
mod store;
mod story;
mod suppression;
mod triage;

pub use api::{Scope, Tokens};
pub use assets::parse_assets;
pub use attributor::Attributor;
pub use campaign::State;
pub use containment::RequestState;
pub use correlator::Correlator;
pub use events::{Event, parse_events};
pub use file_story::file_as_text;
pub use hunt::{Hunter, source_name};
pub use outbox::{GRAPH, Notice, SOAR};
pub use queue::{Page, QueueItem, QueueQuery};
pub use store::{DATABASE, StoreError, copy_database};
pub use story::as_text;
pub use suppression::Rule;
pub use triage::{Subject, TriageItem};
