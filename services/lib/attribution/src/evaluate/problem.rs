//! One trial as the baselines see it: a sparse row for each sample.

use foldhash::HashMap;

use crate::{Report, graph::Graph};

const GCN_NEIGHBOURS: usize = 5;

pub(super) type Sparse = Vec<Vec<(u32, f32)>>;

pub(super) struct Problem {
    /// The training samples, and then those to judge.
    pub rows: Sparse,
    pub columns: usize,
    /// Of the training samples only.
    pub labels: Vec<usize>,
    pub groups: usize,
}

impl Problem {
    /// With the same nodes and weights as the graph, so that only the learner differs.
    pub fn new(graph: &Graph, test: &[&Report]) -> Self {
        let mut columns: HashMap<u32, u32> = HashMap::default();
        let row = |report: &Report| {
            let mut column = |node: u32| {
                let next = columns.len() as u32;
                *columns.entry(node).or_insert(next)
            };
            let shared = graph.links_of(report).nodes.into_iter().filter(|(_, run, _)| run.len() > 1);
            shared.map(|(_, run, weight)| (column(run.start), weight)).collect()
        };
        let rows = graph.known.samples.iter().chain(test.iter().copied()).map(row).collect();
        let labels = (0..graph.size()).filter_map(|sample| graph.group_of(sample)).collect();
        Self { rows, columns: columns.len().max(1), labels, groups: graph.members.len() }
    }
}

/// Each sample's edges to itself and to the most similar training samples, scaled to add up to one.
pub(super) fn adjacency(graph: &Graph, test: &[&Report]) -> Sparse {
    let edges = |(report, own): (&Report, u32)| {
        let mut edges: Vec<(u32, f32)> =
            (0..).zip(graph.overlap(report).similarities()).filter(|edge| edge.0 != own).collect();
        edges.sort_by(|a, b| b.1.total_cmp(&a.1));
        edges.truncate(GCN_NEIGHBOURS);
        edges.push((own, 1.0));
        let total: f32 = edges.iter().map(|edge| edge.1).sum();
        edges.into_iter().map(|(other, weight)| (other, weight / total)).collect()
    };
    graph.known.samples.iter().chain(test.iter().copied()).zip(0..).map(edges).collect()
}
