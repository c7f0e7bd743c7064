//! The life of a service's process: its settings, probes, telemetry and shutdown.
//!
//! [`run`] gives a service its [`Context`]. The service connects to the bus, says that it is ready through
//! [`Context::monitor`], and returns when [`Context::shutdown`] is cancelled. Counters recorded with the `metrics`
//! crate, by convention named `spoor_SERVICE_*`, appear at `/metrics`.

mod monitor;
mod process;
pub mod report;
mod stopwatch;
pub mod telemetry;

pub use monitor::Monitor;
pub use process::{Context, MONITOR_PORT, ProcessOptions, SECRETS_DIRECTORY, Settings, StateOptions, lock_state, run};
pub use stopwatch::{Lap, Stopwatch};
