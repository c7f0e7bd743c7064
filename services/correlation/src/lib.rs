//! The correlation service: what a correlator needs a clock and a network for. That is delivery, feeds, the API and the
//! console. [`service`] runs it behind NATS, and `spoor run` beside a detector in one process.

mod api;
pub mod console;
pub mod service;
mod workers;

pub use api::{Scope, Tokens};
pub use workers::{CorrelationService, ServiceOptions, Upstream};
