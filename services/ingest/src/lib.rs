//! Bytes in, flow records out.
//!
//! [`datagrams`] decodes what exporters send, [`logs`] reads text, and [`files`] recognises either in a file. None of
//! them reads a clock or needs an async runtime. `live` listens and fills a queue, and `service` empties it into
//! JetStream.

pub mod datagrams;
pub mod files;
#[cfg(feature = "live")]
pub mod live;
pub mod logs;
mod output;
pub mod replay;
#[cfg(feature = "live")]
pub mod service;
mod window;

pub use output::{Fault, Output, Records, Tally};
