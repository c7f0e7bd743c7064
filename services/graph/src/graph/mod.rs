//! The sliding host graph and its long memory. Nothing here knows about the model's weights.

pub(crate) mod edge;
pub(crate) mod hops;
mod leases;
pub(crate) mod meter;
pub(crate) mod node;
mod record;
pub(crate) mod rhythm;
mod slab;
mod upkeep;
mod views;
mod visitors;

use std::net::IpAddr;

use edge::{Dormant, Edge, EdgeKey, Service, ServiceKey};
use foldhash::HashMap;
use hops::Hops;
use meter::{Calendar, Meter};
use node::{Node, Profile, Subnet};
use serde::{Deserialize, Serialize};
use slab::Slab;
use spoor_types::Host;

use crate::{
    clock::{Clock, Millis},
    peer_names::PeerNames,
};

pub(crate) type NodeId = u32;
pub(crate) type EdgeId = u32;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Graph {
    pub clock: Clock,
    pub nodes: Slab<Node>,
    pub edges: Slab<Edge>,
    pub services: HashMap<ServiceKey, Service>,
    pub subnets: HashMap<Subnet, SubnetUse>,
    /// Remembered edges by port, and by whether they lead outside.
    pub port_edges: HashMap<(u16, bool), u32>,
    pub hops: Hops,
    pub peer_names: PeerNames,
    /// Internal hosts that are alive.
    pub hosts: u32,
    /// Connections of the whole tenant, which tell working hours from nights.
    pub activity: Option<(Calendar, Meter)>,
    node_ids: HashMap<Host, NodeId>,
    internal_nodes: u32,
    edge_ids: HashMap<EdgeKey, EdgeId>,
    dormant: HashMap<EdgeKey, Dormant>,
    pairs: HashMap<(NodeId, NodeId), Pair>,
    /// Hosts with an active edge in the open step, in order of their first.
    pub active_hosts: Vec<NodeId>,
    last_upkeep: Millis,
    leases: leases::Leases,
    visitors: visitors::Visitors,
}

/// Two nodes that have talked, on any port.
#[derive(Serialize, Deserialize)]
struct Pair {
    administrative: bool,
    /// Refreshed from its edges during upkeep, not for each flow.
    last_seen: Millis,
}

/// How much the tenant uses one subnet. A content network's next address is new, but its subnet is not.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct SubnetUse {
    pub nodes: u32,
    pub pairs: u32,
}

impl Graph {
    pub fn node_id(&self, host: &Host) -> Option<NodeId> {
        self.node_ids.get(host).copied()
    }

    pub fn profile(&self, id: NodeId) -> Option<&Profile> {
        self.nodes.get(id)?.profile.as_deref()
    }

    pub fn profile_mut(&mut self, id: NodeId) -> Option<&mut Profile> {
        self.nodes[id].profile.as_deref_mut()
    }

    /// A service has had two clients, so it is not one wrong guess repeating itself.
    pub fn is_service(&self, site: u16, address: IpAddr, proto: u8, port: u16) -> bool {
        let service = |server| self.services.get(&ServiceKey { server, proto, port });
        let node = self.node_id(&Host { site, address }).or_else(|| self.node_id(&Host { site: 0, address }));
        node.and_then(service).is_some_and(|service| service.clients > 1)
    }
}
