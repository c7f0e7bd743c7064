//! Connections to addresses that a tenant chose: where they may lead, their TLS, and HTTP.

mod http;
mod policy;
mod reach;
#[cfg(feature = "testing")]
pub mod testing;
mod tls;

pub use http::{Http, Reply, Streamed};
pub use policy::Policy;
pub use reach::{Endpoint, OutboundError, Reach};
pub use tls::Tls;
