//! What Spoor's services need in order to run apart: NATS, gRPC, TLS, telemetry and shutdown.
//!
//! [`run`] gives a service its [`Context`]. The service connects a [`bus::Bus`], says that it is ready through
//! [`Context::monitor`], and returns when [`Context::shutdown`] is cancelled. Counters recorded with the `metrics`
//! crate, by convention named `spoor_SERVICE_*`, appear at `/metrics`.

pub mod bus;
pub mod grpc;
mod monitor;
mod process;
pub mod report;
mod stopwatch;
pub mod telemetry;
#[cfg(feature = "testing")]
pub mod testing;

pub use monitor::Monitor;
pub use process::{Context, MONITOR_PORT, ProcessOptions, SECRETS_DIRECTORY, Settings, StateOptions, lock_state, run};
pub use stopwatch::{Lap, Stopwatch};
