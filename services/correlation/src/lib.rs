//! The correlation service: what a correlator needs a clock and a network for. That is delivery, feeds, the API and the
//! console. [`service`] runs it behind NATS, and `spoor run` beside a detector in one process.

mod attribution;
mod clock;
mod correlation_service;
mod health;
mod http;
mod inputs;
mod intelligence;
mod lock;
mod options;
mod reserve;
pub mod service;
mod shared_correlator;
mod tenant;
mod tokens;
mod unstored;
mod upstream;
mod workers;

pub use correlation_service::CorrelationService;
pub use options::ServiceOptions;
pub use tokens::Tokens;
pub use upstream::Upstream;
