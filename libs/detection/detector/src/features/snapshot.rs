//! The features of some hosts and of the edges that they attend over, as the model takes them.

use serde::{Deserialize, Serialize};
use spoor_model::{
    Blame,
    features::{CLASSES, EdgeFeature, HostFeature},
    inference::{Neighbourhoods, Scored},
};

use super::{edge, host};
use crate::{
    checkpoint::vectors::{edge_features, host_features},
    graph::{Graph, edge::Edge, node::Profile},
    ids::{EdgeId, NodeId},
    port::family,
    scale::{excess, ln},
};

/// A host attends over this many of its edges, the most salient first. The rest reach the model through its own features.
const MAX_EDGES: usize = 12;

/// Some hosts as they stand now.
#[derive(Default, Serialize, Deserialize)]
pub struct Snapshot {
    #[serde(with = "StoredNeighbourhoods")]
    pub graph: Neighbourhoods,
    pub(crate) hosts: Vec<NodeId>,
    pub(crate) edges: Vec<EdgeId>,
}

/// A snapshot is stored only while it waits for its wave of a sweep, when its statistics are not filled in yet.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Neighbourhoods")]
struct StoredNeighbourhoods {
    #[serde(with = "host_features")]
    hosts: Vec<f32>,
    offsets: Vec<u32>,
    #[serde(with = "edge_features")]
    edges: Vec<f32>,
    #[serde(skip)]
    mean: Vec<f32>,
    #[serde(skip)]
    deviation: Vec<f32>,
}

impl Snapshot {
    /// Hosts with nothing in view are left out. The tenant's statistics are not filled in.
    pub(crate) fn add(&mut self, graph: &Graph, hosts: &[NodeId]) {
        if self.graph.offsets.is_empty() {
            self.graph.offsets.push(0);
        }
        if graph.is_large() {
            graph.prefetch_hosts(hosts);
        }
        let profiles = hosts.iter().filter_map(|&id| graph.profile(id));
        let shown =
            profiles.map(|profile| MAX_EDGES.min(profile.active_edges(graph.clock.step).len() + profile.pinned.len()));
        self.graph.edges.reserve(shown.sum::<usize>() * EdgeFeature::COUNT);
        self.graph.hosts.reserve(hosts.len() * HostFeature::COUNT);
        let mut ranked = Vec::new();
        for &id in hosts {
            let Some(profile) = graph.profile(id) else { continue };
            let active = profile.active_edges(graph.clock.step);
            let idle_hops = profile.pinned.iter().filter(|edge| !active.contains(edge));
            ranked.clear();
            ranked.extend(active.iter().chain(idle_hops).map(|&edge| (0.0, edge)));
            let in_view = ranked.len();
            if in_view == 0 {
                continue;
            }
            if in_view > MAX_EDGES {
                keep_salient(graph, profile, &mut ranked);
            }
            self.hosts.push(id);
            self.graph.hosts.extend(host::features(graph, &graph.nodes[id], profile, in_view));
            for &(_, edge) in &ranked {
                self.edges.push(edge);
                self.graph.edges.extend(edge::features(graph, id, &graph.edges[edge]));
            }
            self.graph.offsets.push(self.edges.len() as u32);
        }
    }

    pub fn len(&self) -> usize {
        self.hosts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.hosts.is_empty()
    }

    /// The edge rows of one host.
    pub fn span(&self, host: usize) -> std::ops::Range<usize> {
        self.graph.offsets[host] as usize..self.graph.offsets[host + 1] as usize
    }

    pub fn host_row(&self, host: usize) -> &[f32] {
        &self.graph.hosts[host * HostFeature::COUNT..][..HostFeature::COUNT]
    }

    pub fn edge_row(&self, edge: usize) -> &[f32] {
        &self.graph.edges[edge * EdgeFeature::COUNT..][..EdgeFeature::COUNT]
    }

    /// What [`spoor_model::blame`] says of one host's edges.
    pub fn blame(&self, host: usize, scored: &Scored) -> impl Iterator<Item = Blame> {
        let span = self.span(host);
        let edges = &self.graph.edges[span.start * EdgeFeature::COUNT..span.end * EdgeFeature::COUNT];
        spoor_model::blame(scored.logits[host], &scored.behaviours[span.start * CLASSES..span.end * CLASSES], edges)
    }

    /// The same moment, for some of the hosts.
    pub fn select(&self, hosts: impl IntoIterator<Item = usize>) -> Self {
        let mut chosen = Self::default();
        chosen.graph.mean.clone_from(&self.graph.mean);
        chosen.graph.deviation.clone_from(&self.graph.deviation);
        chosen.graph.offsets.push(0);
        for host in hosts {
            let span = self.span(host);
            chosen.hosts.push(self.hosts[host]);
            chosen.graph.hosts.extend(self.host_row(host));
            chosen
                .graph
                .edges
                .extend(&self.graph.edges[span.start * EdgeFeature::COUNT..span.end * EdgeFeature::COUNT]);
            chosen.edges.extend(&self.edges[span]);
            chosen.graph.offsets.push(chosen.edges.len() as u32);
        }
        chosen
    }
}

fn keep_salient(graph: &Graph, profile: &Profile, ranked: &mut Vec<(f32, EdgeId)>) {
    for (rank, edge) in ranked.iter_mut() {
        *rank = salience(graph, profile, &graph.edges[*edge]);
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    // Each edge of a family costs the next one rank, so that a scan or a spam run cannot hide a beacon.
    let mut shown = [0.0; EdgeFeature::COUNT];
    for (rank, edge) in ranked.iter_mut() {
        let earlier = &mut shown[family(graph.edges[*edge].key.service.port) as usize];
        *rank /= 1.0 + 0.3 * *earlier;
        *earlier += 1.0;
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.truncate(MAX_EDGES);
}

/// Orders a busy host's edges: rare and recurring, far above their usual, or on a surprising path.
fn salience(graph: &Graph, profile: &Profile, edge: &Edge) -> f32 {
    let server = &graph.nodes[edge.key.service.server];
    let rarity = 1.0 / (1.0 + 0.2 * server.clients as f32);
    let youth = if edge.calendar.days < 2 || profile.is_suspect(graph.clock.now) { 1.0 } else { 0.3 };
    let not_web = if family(edge.key.service.port) == EdgeFeature::Web { 0.0 } else { 2.0 };
    let recurring = ln(1.0 + edge.active_steps.min(30) as f32)
        + 0.5 * ln(1.0 + edge.connections as f32)
        + 0.3 * ln(1.0 + edge.longest_seconds);
    let above_usual =
        excess(edge.sent.day, edge.sent.usual.day, 1e6).max(excess(edge.opened.hour, edge.opened.usual.hour, 20.0));
    let hop = server.profile.as_ref().and_then(|_| graph.hops.recent.get(&edge.key.ends()));
    let hop = hop.map_or(0.0, |hop| hop.surprise - hop.habit);
    rarity * youth * (recurring + not_web) + 6.0 * above_usual.max(0.0) + hop.max(0.0)
}
