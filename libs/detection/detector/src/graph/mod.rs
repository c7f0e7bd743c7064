//! The sliding host graph and its long memory. Nothing here knows about the model's weights.

mod admission;
pub(crate) mod edge;
mod edges;
pub(crate) mod example;
mod forget;
pub(crate) mod hops;
mod leases;
pub(crate) mod look_ahead;
pub(crate) mod meter;
pub(crate) mod node;
mod record;
pub(crate) mod rhythm;
mod slab;
mod upkeep;
mod views;
mod visitors;

use std::net::IpAddr;

use edge::{Dormant, EdgeKey, ServiceKey, Services};
use foldhash::HashMap;
use hops::Hops;
use meter::{Calendar, Meter};
use node::{Node, Profile, Subnet};
use serde::{Deserialize, Serialize};
use slab::Slab;
use spoor_records::Host;
use spoor_settings::DetectionSettings;

use crate::{
    clock::{Clock, Millis, STEP},
    peer_names::PeerNames,
};

pub(crate) type NodeId = u32;
pub(crate) type EdgeId = u32;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Graph {
    pub clock: Clock,
    pub nodes: Slab<Node>,
    pub edges: edges::Edges,
    pub services: Services,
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
    admission: admission::Admission,
    dormant: HashMap<EdgeKey, Dormant>,
    pairs: HashMap<(NodeId, NodeId), Pair>,
    /// Hosts with an active edge in the open step, in order of their first.
    pub active_hosts: Vec<NodeId>,
    last_upkeep: Millis,
    leases: leases::Leases,
    visitors: visitors::Visitors,
}

/// Two nodes that have talked, on any port: twice the step in which they last did, plus one if they ever did on an
/// administrative port. The step is refreshed from their edges during upkeep, not for each flow.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Pair(#[serde(with = "postcard::fixint::le")] i32);

impl Pair {
    fn new(seen: Millis, administrative: bool) -> Self {
        let step = seen.div_euclid(STEP).clamp((i32::MIN >> 1).into(), (i32::MAX >> 1).into());
        Self((step as i32) << 1 | i32::from(administrative))
    }

    fn is_administrative(self) -> bool {
        self.0 & 1 == 1
    }

    fn last_step(self) -> i64 {
        (self.0 >> 1).into()
    }

    fn refresh(&mut self, seen: Millis) {
        self.0 = self.0.max(Self::new(seen, self.is_administrative()).0);
    }
}

/// How much the tenant uses one subnet. A content network's next address is new, but its subnet is not.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct SubnetUse {
    pub nodes: u32,
    pub pairs: u32,
}

/// The parts of the graph that move on with every flow, whoever it is from.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Moment(Clock, Option<(Calendar, Meter)>);

impl Moment {
    pub fn step(&self) -> i64 {
        self.0.step
    }
}

impl Graph {
    pub fn moment(&self) -> Moment {
        Moment(self.clock, self.activity)
    }

    /// Shows hosts that have not changed since `moment` as they were then.
    pub fn as_of<T>(&mut self, moment: Moment, look: impl FnOnce(&Self) -> T) -> T {
        let present = self.moment();
        Moment(self.clock, self.activity) = moment;
        let seen = look(self);
        Moment(self.clock, self.activity) = present;
        seen
    }

    /// Hosts and peers have separate limits, so that a flood of peers cannot keep a new host out.
    fn is_full(&self, internal: bool, settings: &DetectionSettings) -> bool {
        let hosts = self.internal_nodes as usize;
        (if internal { hosts } else { self.nodes.len() - hosts }) >= settings.max_nodes as usize
    }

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
