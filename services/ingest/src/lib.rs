//! Bytes in, flow records out.
//!
//! [`datagrams`] decodes what exporters send, [`logs`] reads text, and [`files`] recognises either in a file. None of
//! them reads a clock or needs an async runtime. `live` listens and fills a queue, and `service` empties it into
//! JetStream.

pub mod datagrams;
#[cfg(feature = "live")]
mod endpoint;
pub mod files;
#[cfg(feature = "live")]
pub mod forward;
#[cfg(feature = "live")]
pub mod live;
pub mod logs;
pub mod message;
mod output;
pub mod replay;
pub mod segment;
#[cfg(feature = "live")]
pub mod service;
mod window;

pub use output::{Fault, Output, Records, Tally};
