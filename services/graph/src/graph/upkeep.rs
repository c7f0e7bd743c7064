//! What happens between steps: counting, pruning idle edges, and forgetting.

use std::collections::hash_map::Entry;

use spoor_types::DetectionSettings;

use super::{
    Graph, NodeId,
    hops::HOP_MEMORY,
    node::{Census, Node},
};
use crate::clock::{DAY, HOUR, Millis};

/// A peer with no more clients than this is rare.
const RARE: u32 = 2;
const RECURRING_STEPS: u32 = 6;

impl Graph {
    /// Ends the open step. Returns the nodes that were forgotten, whose ids may now be reused.
    pub fn close_step(&mut self, settings: &DetectionSettings) -> Vec<NodeId> {
        self.clock.observed_steps += u32::from(!self.active_hosts.is_empty());
        for host in std::mem::take(&mut self.active_hosts) {
            self.profile_mut(host).into_iter().for_each(|profile| profile.active.clear());
        }
        // A new tenant changes by the minute, and is still cheap to count.
        let now = self.clock.now;
        if self.clock.observed_hours() > 2.0 && now - self.last_upkeep < HOUR {
            return Vec::new();
        }
        let new_day = now.div_euclid(DAY) != self.last_upkeep.div_euclid(DAY);
        self.last_upkeep = now;

        let idle = i64::from(settings.idle_hours) * HOUR;
        let memory = (i64::from(settings.memory_days) * DAY).max(idle + HOP_MEMORY);
        self.prune(idle, memory, settings.max_edges as usize);
        self.census();
        self.hops.forget(now, memory);
        if new_day { self.forget(memory) } else { Vec::new() }
    }

    /// Moves idle edges to the long memory. A pinned hop stays for as long as its path can grow.
    fn prune(&mut self, idle: Millis, memory: Millis, max_dormant: usize) {
        let (clock, hops) = (self.clock, &self.hops.recent);
        let mut retired = Vec::new();
        // After a long outage its nodes are about to be forgotten, and no edge may outlive those.
        let in_view = |edge: &super::Edge| {
            clock.now - edge.last_seen < memory && hops.contains_key(&(edge.key.client, edge.key.service.server))
        };
        self.edges
            .remove_where(|edge| clock.now - edge.last_seen >= idle && !in_view(edge), |_, edge| retired.push(edge));
        for edge in retired {
            let key = edge.key;
            self.edge_ids.remove(&key);
            self.pairs
                .entry((key.client, key.service.server))
                .and_modify(|pair| pair.last_seen = pair.last_seen.max(edge.last_seen));
            if self.dormant.len() >= 2 * max_dormant {
                self.uncount(key);
                continue;
            }
            let suspect = self.profile(key.client).is_some_and(|profile| profile.is_suspect(edge.last_seen));
            self.dormant.insert(key, edge.retire(clock.step, suspect, self.services.entry(key.service).or_default()));
        }
    }

    fn census(&mut self) {
        let (edges, hops) = (&self.edges, &self.hops.recent);
        for profile in self.nodes.iter_mut().filter_map(|node| node.profile.as_deref_mut()) {
            profile.census = Census::default();
            profile.pinned.retain(|&id| {
                edges.get(id).is_some_and(|edge| hops.contains_key(&(edge.key.client, edge.key.service.server)))
            });
        }
        for edge in self.edges.iter() {
            let peer = &self.nodes[edge.key.service.server];
            if peer.profile.is_some() {
                continue;
            }
            let rare = peer.clients <= RARE;
            let Some(profile) = self.nodes[edge.key.client].profile.as_deref_mut() else { continue };
            profile.census.outside += 1;
            profile.census.rare += u32::from(rare);
            profile.census.rare_rhythms += u32::from(rare && edge.active_steps >= RECURRING_STEPS);
        }
        let alive = |node: &&Node| node.profile.as_ref().is_some_and(|profile| profile.alive);
        self.hops.census(self.nodes.iter().filter(alive), &self.clock);
    }

    /// Drops what has not been seen for `memory`. Edges and pairs go first, and are never fresher than their nodes.
    fn forget(&mut self, memory: Millis) -> Vec<NodeId> {
        let horizon = self.clock.now - memory;
        for edge in self.edges.iter() {
            self.pairs
                .entry((edge.key.client, edge.key.service.server))
                .and_modify(|pair| pair.last_seen = pair.last_seen.max(edge.last_seen));
        }
        let edges: Vec<_> = self.dormant.extract_if(|_, edge| edge.last_seen < horizon).map(|(key, _)| key).collect();
        edges.into_iter().for_each(|key| self.uncount(key));
        for ((client, server), pair) in self.pairs.extract_if(|_, pair| pair.last_seen < horizon) {
            let server = &mut self.nodes[server];
            server.clients -= 1;
            server.admin_clients -= u32::from(pair.administrative);
            self.subnets.entry(server.subnet()).and_modify(|subnet| subnet.pairs -= 1);
            let inside = server.profile.is_some();
            if let Some(profile) = self.nodes[client].profile.as_deref_mut() {
                *if inside { &mut profile.inside_servers } else { &mut profile.outside_servers } -= 1;
            }
        }

        let mut forgotten = Vec::new();
        self.nodes.remove_where(
            |node| node.last_seen < horizon,
            |id, node| {
                // A lease may have given its address to another node.
                if self.node_ids.get(&node.host) == Some(&id) {
                    self.node_ids.remove(&node.host);
                }
                self.subnets.entry(node.subnet()).and_modify(|subnet| subnet.nodes -= 1);
                self.internal_nodes -= u32::from(node.profile.is_some());
                self.hosts -= u32::from(node.profile.is_some_and(|profile| profile.alive));
                forgotten.push(id);
            },
        );
        self.subnets.retain(|_, subnet| subnet.nodes > 0);
        for path in self.hops.paths.values_mut() {
            path.members.retain(|member| forgotten.binary_search(member).is_err());
        }
        forgotten
    }

    fn uncount(&mut self, key: super::EdgeKey) {
        let outside = self.profile(key.service.server).is_none();
        self.port_edges.entry((key.service.port, outside)).and_modify(|count| *count -= 1);
        if let Entry::Occupied(mut service) = self.services.entry(key.service) {
            service.get_mut().clients -= 1;
            if service.get().clients == 0 {
                service.remove();
            }
        }
    }
}
