//! Connections to addresses that a tenant chose: where they may lead, their TLS, and HTTP.

mod egress;
mod http;
mod policy;
#[cfg(feature = "testing")]
pub mod testing;
mod tls;

pub use egress::{Egress, Endpoint, OutboundError};
pub use http::{Http, Reply, Streamed};
pub use policy::EgressPolicy;
pub use tls::Tls;
