//! The graph attention network: attention within each relation, and then across relations.
//!
//! It scores a pair of a sample and a candidate group, and no parameter belongs to one group. So what it learns from
//! large groups serves small ones, and it can learn what a sample from no known group looks like.

use spoor_kernels::{Backend, Finish};
use spoor_model::network::{Builder, Linear, Request};

use crate::graph::{CANDIDATE_FEATURES, EDGE_FEATURES, Neighbourhood, features::Relation};

const WIDTH: usize = 16;
const HEADS: usize = 2;
/// A bundle's relation, its support under that relation, its support, and its rival.
const BUNDLE_INPUTS: usize = 2 * Relation::COUNT + 2;
/// An edge's features, and its strength under its relation.
const EDGE_INPUTS: usize = EDGE_FEATURES + Relation::COUNT;

pub(crate) struct Network<M> {
    edge: Linear<M>,
    bundle: Linear<M>,
    candidate: Linear<M>,
    within: Attention<M>,
    across: Attention<M>,
    hidden: Linear<M>,
    output: Linear<M>,
    direct: Linear<M>,
}

/// Each node gathers from its own run of rows.
struct Attention<M> {
    query: Linear<M>,
    key: Linear<M>,
    merge: Linear<M>,
}

impl<M> Attention<M> {
    fn build<E>(builder: &mut Builder<M, E>, name: &str) -> Result<Self, E> {
        let mut layer = |part: &str| builder.linear(&format!("{name}.{part}"), WIDTH, WIDTH);
        Ok(Self { query: layer("query")?, key: layer("key")?, merge: layer("merge")? })
    }

    fn apply<B: Backend<Matrix = M>>(&self, b: &B, nodes: M, rows: &M, runs: &B::Adjacency) -> Result<M, B::Error> {
        let (queries, keys) = (self.query.apply(b, &nodes)?, self.key.apply(b, rows)?);
        let (gathered, _) = b.graph_attention(&queries, &keys, rows, runs, HEADS)?;
        self.merge.apply_then(b, &gathered, Finish { relu: true, ..Finish::onto(nodes) })
    }
}

impl<M> Network<M> {
    pub fn build<E>(parameter: &mut dyn FnMut(Request) -> Result<M, E>) -> Result<Self, E> {
        let mut builder = Builder(parameter);
        Ok(Self {
            edge: builder.linear("edge", EDGE_INPUTS, WIDTH)?,
            bundle: builder.linear("bundle", BUNDLE_INPUTS, WIDTH)?,
            candidate: builder.linear("candidate", CANDIDATE_FEATURES, WIDTH)?,
            within: Attention::build(&mut builder, "within")?,
            across: Attention::build(&mut builder, "across")?,
            hidden: builder.linear("hidden", WIDTH, WIDTH)?,
            output: builder.zeroed("output", WIDTH, 1)?,
            direct: builder.zeroed("direct", CANDIDATE_FEATURES, 1)?,
        })
    }

    /// A column with a logit for each candidate of each sample, against a logit of zero for "none of these".
    pub fn logits<B: Backend<Matrix = M>>(&self, b: &B, samples: &[&Neighbourhood]) -> Result<M, B::Error> {
        let input = Input::new(samples);
        let (edge_runs, bundle_runs) = (b.adjacency(&input.edge_offsets)?, b.adjacency(&input.bundle_offsets)?);
        let features = b.matrix(&input.candidates, CANDIDATE_FEATURES)?;

        let bundles = self.bundle.apply(b, &b.matrix(&input.bundles, BUNDLE_INPUTS)?)?;
        let edges = self.edge.apply(b, &b.matrix(&input.edges, EDGE_INPUTS)?)?;
        let edges = b.activate_edges(edges, &bundles, &edge_runs, None)?;
        let relations = self.within.apply(b, bundles, &edges, &edge_runs)?;
        let candidates = self.across.apply(b, self.candidate.apply(b, &features)?, &relations, &bundle_runs)?;
        let hidden = self.hidden.apply_then(b, &candidates, Finish::RELU)?;
        self.output.apply_then(b, &hidden, Finish::onto(self.direct.apply(b, &features)?))
    }
}

/// Neighbourhoods as dense rows. An input that is spread by relation meets that relation's own weights.
#[derive(Default)]
struct Input {
    candidates: Vec<f32>,
    bundles: Vec<f32>,
    edges: Vec<f32>,
    bundle_offsets: Vec<u32>,
    edge_offsets: Vec<u32>,
}

impl Input {
    fn new(samples: &[&Neighbourhood]) -> Self {
        let spread = |relation: usize, value: f32| {
            let mut row = [0.0; Relation::COUNT];
            row[relation] = value;
            row
        };
        let mut input = Self { bundle_offsets: vec![0], edge_offsets: vec![0], ..Self::default() };
        let (mut bundles, mut edges) = (0, 0);
        for sample in samples {
            for candidate in &sample.candidates {
                input.candidates.extend(candidate.features);
                bundles += candidate.bundles;
                input.bundle_offsets.push(bundles);
            }
            let mut rows = sample.edges.iter();
            for bundle in &sample.bundles {
                let support = 8.0 * bundle.support;
                input.bundles.extend(spread(bundle.relation, 1.0));
                input.bundles.extend(spread(bundle.relation, support));
                input.bundles.extend([support, bundle.rival]);
                for edge in rows.by_ref().take(bundle.edges as usize) {
                    input.edges.extend(edge);
                    input.edges.extend(spread(bundle.relation, 2.0 * edge[0]));
                }
                edges += bundle.edges;
                input.edge_offsets.push(edges);
            }
        }
        input
    }
}
