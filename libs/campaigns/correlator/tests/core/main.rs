#![allow(clippy::unwrap_used)]

mod asset_tables;
mod campaigns;
mod containment;
mod fixtures;
mod migrations;
mod outbox;
mod retention;
mod sessions;
mod signals;
mod suppression;
mod verdicts;
