//! Brings what the next flows will need into the processor's cache. It changes nothing.
//!
//! Recording a flow follows a chain of some eight pointers through hundreds of megabytes, and waits for memory at each.
//! Following the same link of many chains in one tight loop lets those waits overlap.

use std::hint::black_box;

use spoor_records::{Flow, Host, Orientation};

use super::{
    EdgeId, Graph, NodeId,
    edge::{EdgeKey, ServiceKey},
    node::Profile,
};
use crate::port::service_port;

pub(crate) const LOOK_AHEAD: usize = 32;
/// A smaller graph stays in the cache anyway.
const WORTHWHILE_EDGES: usize = 20_000;

impl Graph {
    pub fn is_large(&self) -> bool {
        self.edges.len() >= WORTHWHILE_EDGES
    }

    /// Takes up to [`LOOK_AHEAD`] flows. It guesses who the client is, and a wrong guess costs only time.
    pub fn look_ahead(&self, flows: &[Flow], is_internal: impl Fn(&std::net::IpAddr) -> bool) {
        let (mut keys, mut edges) = ([None; LOOK_AHEAD], [None; LOOK_AHEAD]);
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
        self.glance_at_edges(edges.into_iter().flatten());
        for (client, server) in keys.iter().flatten().map(EdgeKey::ends) {
            black_box(self.profile(client).map(Profile::glance));
            black_box(self.profile(server).map(Profile::glance));
        }
    }

    /// The same for the features of these hosts.
    pub fn look_over(&self, hosts: &[NodeId]) {
        let profiles = || hosts.iter().filter_map(|&host| self.profile(host));
        let edges =
            || profiles().flat_map(|profile| profile.active_edges(self.clock.step).iter().take(LOOK_AHEAD)).copied();
        for profile in profiles() {
            black_box((profile.glance(), profile.active_edges(self.clock.step).first().copied()));
        }
        self.glance_at_edges(edges());
        for edge in edges() {
            black_box(self.nodes[self.edges[edge].key.service.server].clients);
        }
        for service in edges().map(|edge| self.edges[edge].key.service).filter(|_| self.is_large()) {
            black_box(self.services.get(&service).map(|service| service.clients));
            black_box(self.subnets.get(&self.nodes[service.server].subnet()).map(|subnet| subnet.nodes));
        }
    }

    fn glance_at_edges(&self, edges: impl Iterator<Item = EdgeId>) {
        for edge in edges.filter_map(|id| self.edges.get(id)) {
            // One field of each cache line.
            black_box((edge.last_seen, edge.opened.day, edge.birth.at, edge.solitude.mean));
        }
    }
}
