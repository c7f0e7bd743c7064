//! The HTTP server of every service. It speaks HTTP/1.1, with optional TLS and limits on connections.
//!
//! `axum::serve` can neither limit connections nor time out a request's head, so hyper serves each connection here.

mod listener;
mod server;
mod tls;

pub use listener::{FairListener, Slot, mark_authenticated};
pub use server::{Limits, Server, serve};
pub use tls::ServerTls;
