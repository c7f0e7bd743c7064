#![allow(clippy::unwrap_used)]

mod campaigns;
mod containment;
mod fixtures;
mod retention;
mod signals;
