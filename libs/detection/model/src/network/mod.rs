//! The forward pass, written once for every [`Backend`].

mod graph_layer;
mod layers;
mod temporal;

use graph_layer::{GraphLayer, Pass};
pub use layers::{Builder, Initial, Linear, Norm, Request};
use spoor_kernels::{Backend, Finish};
use temporal::TemporalEncoder;

use crate::{
    Shape,
    features::{EdgeFeature, HostFeature},
    inference::{Answer, Input, Stage},
};

/// Added to the inputs in training, so that the model cannot lean on digits that only the simulator has. A host's
/// features get more, since they would otherwise identify its company.
const FEATURE_NOISE: f32 = 0.06;

/// Two layers of graph attention and a temporal encoder.
///
/// The first layer sees raw features, and runs for every active host. The second sees the first's cached output for the
/// host and its neighbours. It and the temporal encoder run only for hosts that pass the screen, and add a correction
/// to the first layer's logits.
pub struct Network<M> {
    shape: Shape,
    adaptive_norm: Norm<M>,
    host_input: Linear<M>,
    normalised_input: Linear<M>,
    edge_input: Linear<M>,
    first: GraphLayer<M>,
    screen: Linear<M>,
    later_host_input: Linear<M>,
    own_input: Linear<M>,
    later_edge_input: Linear<M>,
    neighbour_input: Linear<M>,
    temporal: TemporalEncoder<M>,
    second: GraphLayer<M>,
    verdict: Linear<M>,
}

/// One layer's answer.
pub struct Output<M> {
    pub embeddings: M,
    /// One column: the log-odds of each host.
    pub logits: M,
    pub behaviours: M,
    pub attention: M,
}

impl<M> Network<M> {
    /// Parameters of the first layer have names that start with this; they are fitted before the rest.
    pub const FIRST: &str = "first.";

    /// Asks `source` for each parameter in turn.
    pub fn build<E>(shape: Shape, source: &mut dyn FnMut(Request) -> Result<M, E>) -> Result<Self, E> {
        let mut b = Builder(source);
        let width = shape.graph_width;
        Ok(Self {
            shape,
            adaptive_norm: b.norm("first.adaptive_norm", HostFeature::COUNT, 0.3)?,
            host_input: b.linear("first.host_input", HostFeature::COUNT, width)?,
            normalised_input: b.linear("first.normalised_input", HostFeature::COUNT, width)?,
            edge_input: b.linear("first.edge_input", EdgeFeature::COUNT, width)?,
            first: GraphLayer::build(&mut b, "first", shape)?,
            screen: b.zeroed("first.screen", width, 1)?,
            later_host_input: b.linear("second.host_input", width, width)?,
            own_input: b.linear("second.own_input", shape.state_width(), width)?,
            later_edge_input: b.linear("second.edge_input", width, width)?,
            neighbour_input: b.linear("second.neighbour_input", shape.state_width(), width)?,
            temporal: TemporalEncoder::build(&mut b, shape)?,
            second: GraphLayer::build(&mut b, "second", shape)?,
            verdict: b.zeroed("second.verdict", width, 1)?,
        })
    }

    pub fn apply<B: Backend<Matrix = M>>(&self, b: &B, stage: Stage, input: Input) -> Result<Output<M>, B::Error> {
        let adjacency = b.adjacency(&input.offsets_from_zero())?;
        let first = self.first_pass(b, input, &adjacency)?;
        let screen = self.screen.apply(b, &first.hosts)?;
        if stage == Stage::Embed {
            let Pass { hosts, behaviours, attention, .. } = first;
            return Ok(Output { embeddings: hosts, logits: screen, behaviours, attention });
        }

        let mut hosts = self.later_host_input.apply(b, &first.hosts)?;
        let mut edges = self.later_edge_input.apply(b, &first.edges)?;
        drop(first.edges);
        if self.shape.parts.incremental {
            let state = self.shape.state_width();
            hosts = self.own_input.apply_then(b, &b.matrix(input.own, state)?, Finish::onto(hosts))?;
            edges = self.neighbour_input.apply_then(b, &b.matrix(input.neighbours, state)?, Finish::onto(edges))?;
        }
        if self.shape.parts.temporal {
            hosts = b.add(hosts, &self.temporal.apply(b, input.history, input.pooled)?)?;
        }
        let second = self.second.apply(b, b.relu(hosts)?, edges, &adjacency)?;
        Ok(Output {
            logits: self.verdict.apply_then(b, &second.hosts, Finish::onto(screen))?,
            behaviours: b.add(second.behaviours, &first.behaviours)?,
            attention: b.scale(b.add(second.attention, &first.attention)?, 0.5)?,
            embeddings: second.hosts,
        })
    }

    /// Reads back from the back end what the stage's caller needs.
    pub fn answer<B: Backend<Matrix = M>>(&self, b: &B, stage: Stage, input: Input) -> Result<Answer, B::Error> {
        let output = self.apply(b, stage, input)?;
        let (embeddings, attention) = match stage {
            Stage::Embed => (b.values(output.embeddings)?, Vec::new()),
            Stage::Score => (Vec::new(), b.values(output.attention)?),
        };
        Ok(Answer { embeddings, attention, logits: b.values(output.logits)?, behaviours: b.values(output.behaviours)? })
    }

    fn first_pass<B: Backend<Matrix = M>>(
        &self,
        b: &B,
        input: Input,
        adjacency: &B::Adjacency,
    ) -> Result<Pass<M>, B::Error> {
        let features = b.jitter(b.matrix(input.hosts, HostFeature::COUNT)?, 3.0 * FEATURE_NOISE)?;
        // Both forms go in: normalising alone would hide what is blatant in a tenant of one host.
        let mut onto = None;
        if self.shape.parts.adaptive_norm {
            let (mean, deviation) =
                (b.matrix(input.mean, HostFeature::COUNT)?, b.matrix(input.deviation, HostFeature::COUNT)?);
            let normalised =
                b.adaptive_norm(&features, &mean, &deviation, &self.adaptive_norm.scale, &self.adaptive_norm.shift)?;
            onto = Some(self.normalised_input.apply(b, &b.dropout(normalised, 0.2)?)?);
        }
        let hosts = self.host_input.apply_then(b, &features, Finish { onto, ..Finish::RELU })?;
        let edges = b.jitter(b.matrix(input.edges, EdgeFeature::COUNT)?, FEATURE_NOISE)?;
        self.first.apply(b, hosts, self.edge_input.apply(b, &edges)?, adjacency)
    }
}
