//! One layer of multi-head graph attention with edge features.

use spoor_kernels::{Backend, Finish};

use super::layers::{Builder, Linear, Norm};
use crate::{Shape, features::CLASSES};

pub(super) struct GraphLayer<M> {
    shape: Shape,
    host_to_edge: Linear<M>,
    edge_hidden: Linear<M>,
    query: Linear<M>,
    key: Linear<M>,
    gathered: Linear<M>,
    host_hidden: Linear<M>,
    norm: Norm<M>,
    context: Linear<M>,
    behaviour: Linear<M>,
}

pub(super) struct Pass<M> {
    pub hosts: M,
    pub edges: M,
    pub behaviours: M,
    pub attention: M,
}

impl<M> GraphLayer<M> {
    pub fn build<E>(b: &mut Builder<M, E>, name: &str, shape: Shape) -> Result<Self, E> {
        let width = shape.graph_width;
        let mut square = |part: &str| b.linear(&format!("{name}.{part}"), width, width);
        Ok(Self {
            shape,
            host_to_edge: square("host_to_edge")?,
            edge_hidden: square("edge_hidden")?,
            query: square("query")?,
            key: square("key")?,
            gathered: square("gathered")?,
            host_hidden: square("host_hidden")?,
            context: square("context")?,
            norm: b.norm(&format!("{name}.norm"), width, 1.0)?,
            behaviour: b.zeroed(&format!("{name}.behaviour"), width, CLASSES)?,
        })
    }

    pub fn apply<B: Backend<Matrix = M>>(
        &self,
        b: &B,
        hosts: M,
        edges: M,
        adjacency: &B::Adjacency,
    ) -> Result<Pass<M>, B::Error> {
        // An edge is read in the light of its host: the same beacon means more on a machine that has no others.
        let edges = b.activate_edges(edges, &self.host_to_edge.apply(b, &hosts)?, adjacency, None)?;
        let edges = b.add(self.edge_hidden.apply_then(b, &edges, Finish::RELU)?, &edges)?;

        let mut queries = self.query.apply(b, &hosts)?;
        if !self.shape.parts.attention {
            queries = b.scale(queries, 0.0)?;
        }
        let keys = self.key.apply(b, &edges)?;
        let (gathered, attention) = b.graph_attention(&queries, &keys, &edges, adjacency, self.shape.heads)?;
        let hosts =
            if self.shape.parts.edges { self.gathered.apply_then(b, &gathered, Finish::onto(hosts))? } else { hosts };
        let hidden = self.host_hidden.apply_then(b, &hosts, Finish::RELU)?;
        let hosts = b.add_and_norm(hidden, &hosts, &self.norm.scale, &self.norm.shift)?;

        // The head reuses the keys as its view of each edge, which saves a product on the longest matrix.
        let in_context = b.activate_edges(keys, &self.context.apply(b, &hosts)?, adjacency, Some(&edges))?;
        let behaviours = self.behaviour.apply(b, &in_context)?;
        Ok(Pass { hosts, edges, behaviours, attention })
    }
}
