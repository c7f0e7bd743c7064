//! The life of a service's process: its settings, probes, telemetry and shutdown.
//!
//! [`run`] gives a service its [`Context`]. The service connects to the bus, says that it is ready through
//! [`Context::monitor`], and returns when [`Context::shutdown`] is cancelled. Counters recorded with the `metrics`
//! crate, by convention named `spoor_SERVICE_*`, appear at `/metrics`.

pub mod clock;
mod monitor;
mod panic;
mod process;
pub mod report;
mod state;
mod stderr;
mod stopwatch;
pub mod telemetry;

pub use monitor::Monitor;
pub use panic::catch_panic;
pub use process::{Context, MONITOR_PORT, ProcessOptions, SECRETS_DIRECTORY, Settings, run};
pub use state::{StateOptions, lock_state};
pub use stderr::Stderr;
pub use stopwatch::{Lap, Stopwatch};
