#![allow(clippy::unwrap_used)]

mod asset_tables;
mod campaigns;
mod containment;
mod fixtures;
mod intelligence;
mod migrations;
mod outbox;
mod retention;
mod separation;
mod sessions;
mod signals;
mod suppression;
mod traffic;
mod verdicts;
mod worms;
