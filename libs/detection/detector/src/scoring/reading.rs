//! What the graph's counters say of an edge, or of all the probes of a scan, at one moment.

use serde::{Deserialize, Serialize};
use spoor_records::Time;

use crate::{
    clock::time,
    graph::{
        Graph,
        edge::{Edge, EdgeKey},
    },
};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Reading {
    /// Two readings of the same period count from the same moment.
    pub period: i64,
    pub first: Option<Time>,
    pub last: Option<Time>,
    pub connections: u64,
    pub sent: Option<u64>,
    pub received: Option<u64>,
}

fn last_time(edge: &Edge) -> Time {
    time(edge.span.last.get().unwrap_or(edge.last_seen))
}

impl Reading {
    pub fn of_edge(edge: &Edge) -> Self {
        let tally = edge.tally;
        let first = tally.since.get().map(time);
        Self {
            period: tally.restarts.into(),
            first,
            last: Some(last_time(edge)),
            connections: tally.connections.into(),
            sent: first.and(edge.sent_size.average.get()).map(|_| tally.sent.get()),
            received: first.and(edge.received_size.average.get()).map(|_| tally.received.get()),
        }
    }

    /// The open step's traffic on the client's unfamiliar edges that go the same way as `example`, to the same port
    /// or the same server, or that went unanswered.
    pub fn of_probes(graph: &Graph, example: EdgeKey) -> Self {
        let step = graph.clock.step;
        let mut reading = Self { period: step, ..Self::default() };
        let Some(client) = graph.profile(example.client) else { return reading };
        let is_inside = |key: EdgeKey| graph.profile(key.service.server).is_some();
        for &id in client.active_edges(step) {
            let edge = &graph.edges[id];
            let (service, wanted) = (edge.key.service, example.service);
            let is_same_port = (service.proto, service.port) == (wanted.proto, wanted.port);
            let is_alike = is_same_port || edge.key.ends() == example.ends() || edge.unanswered.mean > 0.5;
            let goes_same_way = edge.key.ends().0 == example.ends().0 && is_inside(edge.key) == is_inside(example);
            if edge.key != example && (!is_alike || !goes_same_way || edge.is_familiar()) {
                continue;
            }
            let latest_start = edge.examples[0].flow().map(|flow| flow.start.whole_seconds());
            reading.first = reading.first.into_iter().chain(latest_start).min();
            reading.last = reading.last.max(Some(last_time(edge)));
            reading.connections += edge.opened.step as u64;
            if edge.sent_size.average.get().is_some() {
                *reading.sent.get_or_insert(0) += edge.sent.step as u64;
            }
        }
        reading
    }
}
