//! Carries a machine's node, and so its history, to the machine's new address.

use spoor_records::Lease;

use super::{
    Graph,
    machines::{MAX_MACHINES, Machines, Place},
};

impl Graph {
    pub fn lease(&mut self, Lease { machine, host }: &Lease) {
        // Random MAC addresses never repeat. Starting afresh costs each machine one move.
        if self.machines.places.len() >= MAX_MACHINES {
            self.machines = Machines::default();
        }
        let own = match self.machines.places.insert(machine.clone(), Place::At(*host)) {
            Some(Place::At(old)) if old == *host => return,
            Some(Place::At(old)) => self.machines.holders.remove(&old).and_then(|_| self.node_ids.remove(&old)),
            Some(Place::Away(id, born)) => self.nodes.get(id).filter(|node| node.born == born).map(|_| id),
            None => None,
        };
        // A machine that is new to Spoor keeps what its address has done so far, unless another is known to have done it.
        let displaced = self.machines.holders.insert(*host, machine.clone());
        if let Some(other) = displaced {
            match self.node_ids.remove(host) {
                Some(id) => self.machines.places.insert(other, Place::Away(id, self.nodes[id].born)),
                None => self.machines.places.remove(&other),
            };
        }
        let Some(id) = own else { return };
        let node = &mut self.nodes[id];
        let from = self.subnets.entry(node.subnet()).or_default();
        from.nodes -= 1;
        from.pairs -= node.clients;
        node.host = *host;
        let to = self.subnets.entry(node.subnet()).or_default();
        to.nodes += 1;
        to.pairs += node.clients;
        self.node_ids.insert(*host, id);
    }
}
