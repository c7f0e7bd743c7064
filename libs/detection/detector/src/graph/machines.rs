//! Which machine has which address, as far as leases have said.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use spoor_records::Host;

use crate::{clock::Millis, ids::NodeId};

pub(super) const MAX_MACHINES: usize = 200_000;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Machines {
    pub holders: HashMap<Host, String>,
    pub places: HashMap<String, Place>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Place {
    At(Host),
    /// Another machine has its address, so its node has none. The birth tells the node from a later one with its id.
    Away(NodeId, Millis),
}
