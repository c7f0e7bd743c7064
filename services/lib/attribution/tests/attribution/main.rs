#![allow(clippy::unwrap_used)]

mod catalogue;
mod corpus;
mod evaluation;
mod explanations;
mod fixtures;
mod labels;
mod model;
mod quarantine;
mod reports;
mod virustotal;
