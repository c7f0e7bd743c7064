//! Bytes in, flow records out.
//!
//! [`datagrams`] decodes what exporters send, [`logs`] reads text, and [`files`] recognises either in a file. None of
//! them reads a clock or needs an async runtime.

pub mod datagrams;
pub mod files;
pub mod logs;
pub mod message;
mod output;
pub mod replay;
pub mod segment;
mod window;

pub use output::{Fault, Output, Records, Tally};
