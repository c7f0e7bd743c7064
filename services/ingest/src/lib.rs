//! The ingest service. [`live`] listens to exporters and fills a queue, [`service`] empties the queue into JetStream,
//! and [`forward`] empties it into a spool that it sends to a remote ingest service.

mod endpoint;
pub mod forward;
pub mod live;
mod lock;
#[cfg(test)]
mod sample;
mod saved_domain;
pub mod service;
