//! Brings what the next flows will need into the processor's cache. It changes nothing.

use std::hint::black_box;

use spoor_records::{Flow, Host, Orientation};

use super::{
    Graph,
    edge::{EdgeKey, ServiceKey},
    node::Profile,
};
use crate::{
    ids::{EdgeId, NodeId},
    port::service_port,
    prefetch::PREFETCH_BATCH,
};

/// A smaller graph stays in the cache anyway.
const WORTHWHILE_EDGES: usize = 20_000;

impl Graph {
    pub fn is_large(&self) -> bool {
        self.edges.len() >= WORTHWHILE_EDGES
    }

    /// Takes up to [`PREFETCH_BATCH`] flows. It guesses who the client is, and a wrong guess costs only time.
    pub fn prefetch_flows(&self, flows: &[Flow], is_internal: impl Fn(&std::net::IpAddr) -> bool) {
        let (mut keys, mut edges) = ([None; PREFETCH_BATCH], [None; PREFETCH_BATCH]);
        for (flow, key) in flows.iter().zip(&mut keys) {
            let node = |address| {
                self.node_id(&Host {
                    site: if flow.site == 0 || is_internal(&address) { flow.site } else { 0 },
                    address,
                })
            };
            let is_answer = flow.orientation != Orientation::SourceIsClient && flow.src_port < flow.dst_port;
            let (client, server, port) = if is_answer {
                (flow.dst_ip, flow.src_ip, flow.src_port)
            } else {
                (flow.src_ip, flow.dst_ip, flow.dst_port)
            };
            *key = node(client).zip(node(server)).map(|(client, server)| EdgeKey {
                client,
                service: ServiceKey { server, proto: flow.proto, port: service_port(flow.proto, port) },
            });
        }
        for (key, edge) in keys.iter().flatten().zip(&mut edges) {
            *edge = self.edges.likely_id(key);
        }
        self.prefetch_edges(edges.into_iter().flatten());
        for (client, server) in keys.iter().flatten().map(EdgeKey::ends) {
            black_box(self.profile(client).map(Profile::prefetch));
            black_box(self.profile(server).map(Profile::prefetch));
        }
    }

    /// The same for the features of these hosts.
    pub fn prefetch_hosts(&self, hosts: &[NodeId]) {
        let profiles = || hosts.iter().filter_map(|&host| self.profile(host));
        let edges = || {
            profiles().flat_map(|profile| profile.active_edges(self.clock.step).iter().take(PREFETCH_BATCH)).copied()
        };
        for profile in profiles() {
            black_box((profile.prefetch(), profile.active_edges(self.clock.step).first().copied()));
        }
        self.prefetch_edges(edges());
        for edge in edges() {
            black_box(self.nodes[self.edges[edge].key.service.server].clients);
        }
        for service in edges().map(|edge| self.edges[edge].key.service).filter(|_| self.is_large()) {
            black_box(self.services.get(&service).map(|service| service.clients));
            black_box(self.subnets.get(&self.nodes[service.server].subnet()).map(|subnet| subnet.nodes));
        }
    }

    fn prefetch_edges(&self, edges: impl Iterator<Item = EdgeId>) {
        for edge in edges.filter_map(|id| self.edges.get(id)) {
            // One field of each cache line.
            black_box((
                edge.last_seen,
                edge.opened.day,
                edge.birth.at,
                edge.sent_size.spread,
                edge.tally.connections,
                edge.rhythm.count,
            ));
        }
    }
}
