//! Goes on counting the edges that were reported, so that evidence says what happened and not what was seen first.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use spoor_findings::{Behaviour, Evidence, Traffic};
use spoor_records::Host;

use super::policy::AlertPolicy;
use crate::{
    checkpoint::{CheckpointError, Chunk, SectionWriter, Stored},
    clock::{Millis, TimeShift, millis, time},
    explain::describe,
    graph::{
        Graph,
        edge::{Edge, EdgeKey, ServiceKey},
    },
    ids::NodeId,
};

/// Past this many, the edges whose time would run out first are let go.
const MAX_FOLLOWED: usize = 20_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Key {
    client: NodeId,
    server: NodeId,
    proto: u8,
    port: u16,
    behaviour: Behaviour,
}

impl Key {
    fn new(EdgeKey { client, service }: EdgeKey, behaviour: Behaviour) -> Self {
        Self { client, server: service.server, proto: service.proto, port: service.port, behaviour }
    }

    fn edge(self, graph: &Graph) -> Option<&Edge> {
        let service = ServiceKey { server: self.server, proto: self.proto, port: self.port };
        Some(&graph.edges[graph.edges.id(&EdgeKey { client: self.client, service })?])
    }
}

/// An edge's tally at one moment.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Reading {
    restarts: u16,
    connections: u32,
    sent: u64,
    received: u64,
}

#[derive(Serialize, Deserialize)]
struct FollowedEdge {
    /// Whom it was reported against.
    host: Host,
    /// As it was last reported, without reasons and examples.
    evidence: Evidence,
    traffic: Traffic,
    longest_seconds: f32,
    /// What `traffic` already includes.
    counted: Reading,
    is_familiar: bool,
    until: Millis,
    has_news: bool,
}

impl FollowedEdge {
    fn new(host: Host, evidence: &Evidence, edge: &Edge) -> Self {
        let first = time(edge.tally.since.get().unwrap_or(edge.birth.at));
        // Nothing is in the tally of an idle edge from a checkpoint that had none.
        let connections = if edge.tally.since.get().is_none() { edge.connections.into() } else { 0 };
        let mut followed = Self {
            host,
            evidence: evidence.clone(),
            traffic: Traffic { first, last: first, connections, client_bytes: None, server_bytes: None },
            longest_seconds: 0.0,
            counted: Reading::default(),
            is_familiar: edge.is_familiar(),
            until: 0,
            has_news: false,
        };
        followed.count(edge);
        Self { has_news: false, ..followed }
    }

    /// A tally restarts at most once in a step, so nothing is missed if this is called as each step ends.
    fn count(&mut self, edge: &Edge) {
        let tally = edge.tally;
        let now = Reading {
            restarts: tally.restarts,
            connections: tally.connections,
            sent: tally.sent.get(),
            received: tally.received.get(),
        };
        let before = if now.restarts == self.counted.restarts { self.counted } else { Reading::default() };
        let earlier = self.traffic;
        let traffic = &mut self.traffic;
        traffic.last = traffic.last.max(time(edge.span.last.get().unwrap_or(edge.last_seen)));
        // A connection that was already open when the count began is one too.
        traffic.connections =
            (traffic.connections + u64::from(now.connections.saturating_sub(before.connections))).max(1);
        if let Some(since) = tally.since.get() {
            traffic.first = traffic.first.min(time(since));
            if edge.sent_size.average.get().is_some() {
                *traffic.client_bytes.get_or_insert(0) += now.sent.saturating_sub(before.sent);
            }
            if edge.received_size.average.get().is_some() {
                *traffic.server_bytes.get_or_insert(0) += now.received.saturating_sub(before.received);
            }
        }
        self.counted = now;
        self.longest_seconds = self.longest_seconds.max(edge.longest_seconds);
        self.has_news |= self.traffic != earlier;
    }

    fn bring_up_to_date(&self, evidence: &mut Evidence, edge: &Edge) {
        evidence.description = describe(evidence, &self.traffic, edge, self.longest_seconds);
        evidence.traffic = Some(self.traffic);
    }

    fn renew(&mut self, now: Millis) {
        self.until = now + AlertPolicy::followed_for(self.is_familiar);
    }
}

#[derive(Default)]
pub(crate) struct Followed {
    edges: BTreeMap<Key, FollowedEdge>,
}

impl Followed {
    /// Gives new evidence its traffic and its description, and follows its edge from now on.
    pub fn follow(&mut self, host: Host, evidence: &mut Evidence, edge: &Edge, now: Millis) {
        let entry = self.edges.entry(Key::new(edge.key, evidence.behaviour));
        let followed = entry.or_insert_with(|| FollowedEdge::new(host, evidence, edge));
        followed.count(edge);
        followed.renew(now);
        followed.bring_up_to_date(evidence, edge);
        followed.evidence = Evidence { reasons: Vec::new(), flows: Vec::new(), ..evidence.clone() };
    }

    /// The model still accuses an edge that has been reported.
    pub fn renew(&mut self, edge: &Edge, behaviour: Behaviour, now: Millis) {
        if let Some(followed) = self.edges.get_mut(&Key::new(edge.key, behaviour)) {
            followed.renew(now);
        }
    }

    /// Counts the step that has just ended.
    pub fn close_step(&mut self, graph: &Graph) {
        self.edges.retain(|_, followed| graph.clock.now < followed.until);
        if self.edges.len() > MAX_FOLLOWED {
            let mut by_deadline: Vec<(Millis, Key)> = self.edges.iter().map(|(key, edge)| (edge.until, *key)).collect();
            by_deadline.sort_unstable();
            for (_, key) in &by_deadline[..by_deadline.len() - MAX_FOLLOWED] {
                self.edges.remove(key);
            }
        }
        for (key, followed) in &mut self.edges {
            if let Some(edge) = key.edge(graph) {
                followed.count(edge);
            }
        }
    }

    /// The evidence that has changed since the last call, by the host that it was reported against.
    pub fn take_updates(&mut self, graph: &Graph) -> BTreeMap<Host, Vec<Evidence>> {
        let mut updates: BTreeMap<Host, Vec<Evidence>> = BTreeMap::new();
        for (key, followed) in &mut self.edges {
            if std::mem::take(&mut followed.has_news)
                && let Some(edge) = key.edge(graph)
            {
                let mut evidence = followed.evidence.clone();
                followed.bring_up_to_date(&mut evidence, edge);
                updates.entry(followed.host).or_default().push(evidence);
            }
        }
        updates
    }

    pub fn shift_times(&mut self, shift: TimeShift) {
        for followed in self.edges.values_mut() {
            followed.until = shift.deadline(followed.until, AlertPolicy::followed_for(followed.is_familiar));
            for moment in [&mut followed.evidence.time, &mut followed.traffic.first, &mut followed.traffic.last] {
                *moment = time(shift.time(millis(*moment)));
            }
        }
    }

    /// `nodes` are in ascending order.
    pub fn forget(&mut self, nodes: &[NodeId]) {
        if !nodes.is_empty() {
            let is_kept = |node: &NodeId| nodes.binary_search(node).is_err();
            self.edges.retain(|key, _| is_kept(&key.client) && is_kept(&key.server));
        }
    }
}

impl Stored for Followed {
    fn write(&self, section: &mut SectionWriter) -> Result<(), CheckpointError> {
        for entry in &self.edges {
            section.document("edge", &entry)?;
        }
        Ok(())
    }

    fn read(&mut self, chunk: Chunk) -> Result<(), CheckpointError> {
        if chunk.part() == "edge" {
            let (key, followed) = chunk.document()?;
            self.edges.insert(key, followed);
        }
        Ok(())
    }
}
