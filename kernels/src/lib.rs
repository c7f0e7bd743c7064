//! The operations that Spoor's networks are written in, and the back ends that run them.

mod backend;
pub mod cpu;
pub mod cuda;

pub use backend::{Backend, Finish};
