//! What earlier releases stored must open whole. `samples/README.md` describes their samples.
#![cfg(test)]

mod contents;
mod dump;
mod new_features;
mod sample;
mod seal;
mod verdicts;
