#![allow(clippy::unwrap_used)]

mod campaigns;
mod containment;
mod fixtures;
mod migrations;
mod retention;
mod signals;
mod verdicts;
