//! Says why the model accused an edge.
//!
//! Each aspect of the edge and its host is put back, in turn, to the tenant's usual value, and the first layer is run
//! again. The aspects whose absence lowers the edge's log-odds most are the reasons.

mod technique;
mod words;

use spoor_findings::{Behaviour, Evidence, RaisedBy};
use spoor_model::{
    features::{Aspect, CLASSES, EdgeFeature, HostFeature},
    inference::{Inference, InferenceError},
    raw_log_odds,
};

use crate::{
    Snapshot, clock,
    graph::{Graph, example::Example},
    port::DYNAMIC,
};

const ASPECTS: [Aspect; 11] = [
    Aspect::Port,
    Aspect::Novelty,
    Aspect::Prevalence,
    Aspect::Rhythm,
    Aspect::Rate,
    Aspect::Failures,
    Aspect::Sizes,
    Aspect::Volume,
    Aspect::Duration,
    Aspect::Hop,
    Aspect::FanOut,
];
const MAX_REASONS: usize = 4;
/// A peer with this many clients serves the tenant at large.
const SHARED: u32 = 6;

/// An edge that the model holds against a host.
#[derive(Clone, Copy)]
pub(crate) struct Accused {
    /// Its row in the snapshot.
    pub row: usize,
    /// How far the host's log-odds on this edge's account are above the threshold.
    pub margin: f32,
    pub behaviour: Behaviour,
    pub probability: f32,
    pub attention: f32,
    pub raised_by: RaisedBy,
}

/// The tenant's mean rows. One is empty until such an edge has been seen.
pub(crate) struct Usual<'a> {
    pub host: &'a [f32],
    /// For edges that lead outside, and for the others.
    pub edges: [&'a [f32]; 2],
}

pub(crate) fn explain(
    graph: &Graph,
    snapshot: &Snapshot,
    host: usize,
    accused: &[Accused],
    usual: &Usual,
    inference: &dyn Inference,
) -> Result<Vec<Evidence>, InferenceError> {
    let span = snapshot.span(host);
    let mut evidence = Vec::new();
    for accused in accused {
        let outside = snapshot.edge_row(accused.row)[EdgeFeature::ToOutside as usize] > 0.0;
        let usual_edge = usual.edges[usize::from(!outside)];
        let position = |copy: usize| copy * span.len() + accused.row - span.start;

        // Copy 0 is left as it was.
        let mut copies = snapshot.select(std::iter::repeat_n(host, 1 + ASPECTS.len())).graph;
        for (copy, aspect) in (1..).zip(ASPECTS) {
            reset(&mut copies.hosts[copy * HostFeature::COUNT..], HostFeature::ASPECTS, aspect, usual.host);
            reset(&mut copies.edges[position(copy) * EdgeFeature::COUNT..], EdgeFeature::ASPECTS, aspect, usual_edge);
        }
        let behaviours = inference.embed(&copies)?.behaviours;
        let hostile = |copy: usize| raw_log_odds(&behaviours[position(copy) * CLASSES..]);
        let mut weights: Vec<(Aspect, f32)> =
            (1..).zip(ASPECTS).map(|(copy, aspect)| (aspect, hostile(0) - hostile(copy))).collect();
        weights.sort_by(|a, b| b.1.total_cmp(&a.1));

        let edge = &graph.edges[snapshot.edges[accused.row]];
        let subject = words::Subject::new(graph, edge, usual_edge);
        let strong = weights.iter().enumerate().filter(|&(rank, &(_, weight))| rank == 0 || weight > 0.5);
        let port = edge.key.service.port;
        evidence.push(Evidence {
            time: clock::time(graph.clock.now),
            behaviour: accused.behaviour,
            technique: technique::of(accused.behaviour, snapshot.edge_row(accused.row), port).to_owned(),
            raised_by: accused.raised_by,
            description: subject.describe(accused.behaviour),
            client: subject.client.host,
            server: subject.server.host,
            server_names: graph.peer_names.of(subject.server.host.address).to_vec(),
            proto: edge.key.service.proto,
            port: Some(port).filter(|port| (1..DYNAMIC).contains(port)),
            shared_peer: is_shared(graph, &subject, accused.behaviour),
            probability: accused.probability,
            attention: accused.attention,
            reasons: strong
                .filter_map(|(_, &(aspect, weight))| subject.reason(aspect, weight))
                .take(MAX_REASONS)
                .collect(),
            flows: edge.examples.into_iter().filter_map(Example::flow).collect(),
        });
    }
    Ok(evidence)
}

fn reset(row: &mut [f32], aspects: &[Aspect], aspect: Aspect, usual: &[f32]) {
    for (index, (value, _)) in row.iter_mut().zip(aspects).enumerate().filter(|(_, (_, own))| **own == aspect) {
        *value = usual.get(index).copied().unwrap_or(0.0);
    }
}

/// A control server gains clients too as an intrusion spreads, so what counts is whether it appeared after the baseline.
fn is_shared(graph: &Graph, subject: &words::Subject, behaviour: Behaviour) -> bool {
    if subject.server.profile.is_some() {
        return behaviour != Behaviour::LateralMovement || u32::from(subject.edge.birth.peer_clients) >= SHARED;
    }
    let is_new = subject.server.born_after_baseline && graph.clock.now - subject.server.born < 14 * clock::DAY;
    subject.server.clients >= SHARED && !is_new
}
