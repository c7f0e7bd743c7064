//! Connections to addresses that a tenant chose: where they may lead, their TLS, and HTTP.

mod client;
mod egress;
mod policy;
#[cfg(feature = "testing")]
pub mod testing;
mod tls;

pub use client::{Http, Proxy, Reply, Streamed};
pub use egress::{Egress, Endpoint, OutboundError};
pub use policy::EgressPolicy;
pub use tls::Tls;
