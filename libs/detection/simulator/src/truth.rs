//! What really happened in some traffic: the `truth.json` of a labelled case.

use std::{collections::BTreeMap, net::IpAddr};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use spoor_findings::Behaviour;
use spoor_records::Time;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Truth {
    pub internal: Vec<IpNet>,
    /// Days of clean internal hosts, which false alerts are counted against. Zero means "count them from the flows".
    #[serde(default)]
    pub clean_host_days: u64,
    /// Hosts whose state is not known, which count neither way.
    #[serde(default)]
    pub ignore: Vec<IpAddr>,
    pub campaigns: Vec<Campaign>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Campaign {
    pub name: String,
    /// ATT&CK tactic short names.
    pub stages: Vec<String>,
    /// When each host was compromised.
    pub victims: BTreeMap<IpAddr, Time>,
    /// The campaign's last flow.
    pub until: Time,
    /// The intruder's own traffic, where it is known. Training learns far more from it than from victims alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edges: Vec<HostileEdge>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostileEdge {
    pub client: IpAddr,
    pub server: IpAddr,
    pub port: u16,
    pub behaviour: Behaviour,
}
