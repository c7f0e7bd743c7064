//! The detector with more hosts than one wave of a sweep takes, and under floods.
#![cfg(test)]

mod floods;
mod sweeps;
mod tenant;
