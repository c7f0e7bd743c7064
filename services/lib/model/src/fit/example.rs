//! Labelled snapshots, and batches of them.

use spoor_types::{
    Behaviour,
    inference::{Candidates, Neighbourhoods},
};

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

/// Stacks examples into one request.
pub fn stack(examples: &[&Example]) -> Candidates {
    let mut batch =
        Candidates { graph: Neighbourhoods { offsets: vec![0], ..Default::default() }, ..Default::default() };
    let mut edges = 0;
    for Example { input, edges: labels, .. } in examples {
        edges += labels.len() as u32;
        batch.graph.offsets.push(edges);
        batch.graph.hosts.extend(&input.graph.hosts);
        batch.graph.edges.extend(&input.graph.edges);
        batch.graph.mean.extend(&input.graph.mean);
        batch.graph.deviation.extend(&input.graph.deviation);
        batch.own.extend(&input.own);
        batch.neighbours.extend(&input.neighbours);
        batch.history.extend(&input.history);
        batch.pooled.extend(&input.pooled);
    }
    batch
}
