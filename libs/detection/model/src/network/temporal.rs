//! A Transformer over the last hour of a host's embeddings, each beside the pooled graph's for the same step.

use spoor_kernels::{Backend, Finish};

use super::layers::{Builder, Linear, Norm};
use crate::Shape;

const DROPOUT: f32 = 0.1;

pub(super) struct TemporalEncoder<M> {
    shape: Shape,
    positions: Vec<f32>,
    host_input: Linear<M>,
    pooled_input: Linear<M>,
    layers: Vec<EncoderLayer<M>>,
    norm: Norm<M>,
    output: Linear<M>,
}

struct EncoderLayer<M> {
    attention_norm: Norm<M>,
    query: Linear<M>,
    key: Linear<M>,
    value: Linear<M>,
    attended: Linear<M>,
    feed_forward_norm: Norm<M>,
    expand: Linear<M>,
    contract: Linear<M>,
}

impl<M> TemporalEncoder<M> {
    pub fn build<E>(b: &mut Builder<M, E>, shape: Shape) -> Result<Self, E> {
        let width = shape.temporal_width;
        let mut layers = Vec::new();
        for layer in 0..shape.temporal_layers {
            let name = |part: &str| format!("temporal.{layer}.{part}");
            layers.push(EncoderLayer {
                attention_norm: b.norm(&name("attention_norm"), width, 1.0)?,
                query: b.linear(&name("query"), width, width)?,
                key: b.linear(&name("key"), width, width)?,
                value: b.linear(&name("value"), width, width)?,
                attended: b.linear(&name("attended"), width, width)?,
                feed_forward_norm: b.norm(&name("feed_forward_norm"), width, 1.0)?,
                expand: b.linear(&name("expand"), width, shape.feed_forward)?,
                contract: b.linear(&name("contract"), shape.feed_forward, width)?,
            });
        }
        Ok(Self {
            shape,
            positions: sinusoids(width),
            host_input: b.linear("temporal.host_input", shape.graph_width, width)?,
            pooled_input: b.zeroed("temporal.pooled_input", shape.graph_width, width)?,
            layers,
            norm: b.norm("temporal.norm", width, 1.0)?,
            output: b.linear("temporal.output", width, shape.graph_width)?,
        })
    }

    /// A row for each host: the encoding of its latest step.
    pub fn apply<B: Backend<Matrix = M>>(&self, b: &B, history: &[f32], pooled: &[f32]) -> Result<M, B::Error> {
        let Shape { graph_width, temporal_width, heads, .. } = self.shape;
        let pooled = self.pooled_input.apply(b, &b.matrix(pooled, graph_width)?)?;
        let tokens = b.add(self.host_input.apply(b, &b.matrix(history, graph_width)?)?, &pooled)?;
        let tokens = b.scale(tokens, (temporal_width as f32).sqrt())?;
        let mut tokens = b.add(tokens, &b.matrix(&self.positions, temporal_width)?)?;

        let residual = |tokens| Finish { dropout: DROPOUT, ..Finish::onto(tokens) };
        for (index, layer) in self.layers.iter().enumerate() {
            let mut normed = layer.attention_norm.apply(b, &tokens)?;
            let (keys, values) = (layer.key.apply(b, &normed)?, layer.value.apply(b, &normed)?);
            // Only the latest step leaves the encoder, so the last layer computes no other.
            if index + 1 == self.layers.len() {
                tokens = b.last_rows(&tokens, Shape::STEPS)?;
                normed = b.last_rows(&normed, Shape::STEPS)?;
            }
            let attended =
                b.sequence_attention(&layer.query.apply(b, &normed)?, &keys, &values, Shape::STEPS, heads)?;
            tokens = layer.attended.apply_then(b, &attended, residual(tokens))?;
            let hidden = layer.expand.apply_then(b, &layer.feed_forward_norm.apply(b, &tokens)?, Finish::RELU)?;
            tokens = layer.contract.apply_then(b, &hidden, residual(tokens))?;
        }
        self.output.apply(b, &self.norm.apply(b, &tokens)?)
    }
}

fn sinusoids(width: usize) -> Vec<f32> {
    let wave = |step: usize, column: usize| {
        let angle = step as f32 / 10_000_f32.powf((column - column % 2) as f32 / width as f32);
        if column.is_multiple_of(2) { angle.sin() } else { angle.cos() }
    };
    (0..Shape::STEPS).flat_map(|step| (0..width).map(move |column| wave(step, column))).collect()
}
