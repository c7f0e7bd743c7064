//! Carries a machine's node, and so its history, to the machine's new address.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use spoor_records::{Host, Lease};

use super::{Graph, NodeId};
use crate::clock::Millis;

const MAX_MACHINES: usize = 200_000;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Leases {
    holders: HashMap<Host, String>,
    places: HashMap<String, Place>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Place {
    At(Host),
    /// Another machine has its address, so its node has none. The birth tells the node from a later one with its id.
    Away(NodeId, Millis),
}

impl Graph {
    pub fn lease(&mut self, Lease { machine, host }: &Lease) {
        // Random MAC addresses never repeat. Starting afresh costs each machine one move.
        if self.leases.places.len() >= MAX_MACHINES {
            self.leases = Leases::default();
        }
        let own = match self.leases.places.insert(machine.clone(), Place::At(*host)) {
            Some(Place::At(old)) if old == *host => return,
            Some(Place::At(old)) => self.leases.holders.remove(&old).and_then(|_| self.node_ids.remove(&old)),
            Some(Place::Away(id, born)) => self.nodes.get(id).filter(|node| node.born == born).map(|_| id),
            None => None,
        };
        // A machine that is new to Spoor keeps what its address has done so far, unless another is known to have done it.
        let displaced = self.leases.holders.insert(*host, machine.clone());
        if let Some(other) = displaced {
            match self.node_ids.remove(host) {
                Some(id) => self.leases.places.insert(other, Place::Away(id, self.nodes[id].born)),
                None => self.leases.places.remove(&other),
            };
        }
        let Some(id) = own else { return };
        let node = &mut self.nodes[id];
        let from = self.subnets.entry(node.subnet()).or_default();
        (from.nodes, from.pairs) = (from.nodes - 1, from.pairs - node.clients);
        node.host = *host;
        let to = self.subnets.entry(node.subnet()).or_default();
        (to.nodes, to.pairs) = (to.nodes + 1, to.pairs + node.clients);
        self.node_ids.insert(*host, id);
    }
}
