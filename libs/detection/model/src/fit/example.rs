//! Labelled snapshots.

use spoor_findings::Behaviour;

use crate::inference::Candidates;

/// One host at one moment.
#[derive(Clone, Debug)]
pub struct Example {
    /// Exactly one host. Only `graph` is filled in examples for the first layer.
    pub input: Candidates,
    pub hostile: bool,
    pub edges: Vec<EdgeLabel>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EdgeLabel {
    Harmless,
    Hostile(Behaviour),
    /// Teaches nothing: it is unlabelled, or too early to tell.
    Unknown,
}
