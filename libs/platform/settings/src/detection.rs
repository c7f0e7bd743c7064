use ipnet::IpNet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the detector treats as the tenant's network, how long it remembers, and how readily it alerts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DetectionSettings {
    /// The tenant's own address ranges, in CIDR form. Defaults to the private IPv4 and IPv6 ranges, 100.64.0.0/10, and
    /// every address that a log marks as local.
    #[schemars(with = "Vec<String>", length(min = 1, max = 4096))]
    #[serde(deserialize_with = "crate::range::list", skip_serializing_if = "Vec::is_empty")]
    pub internal: Vec<IpNet>,
    /// How readily to alert. `high` finds more and is wrong more often.
    pub sensitivity: Sensitivity,
    /// Hours without traffic after which an edge leaves the live graph. Beacons slower than this are not timed.
    #[schemars(range(min = 1, max = 720))]
    pub idle_hours: u32,
    /// Days for which an idle edge, host or peer is still remembered as seen.
    #[schemars(range(min = 1, max = 365))]
    pub memory_days: u32,
    /// The most internal hosts, and separately the most external peers, to track. Newcomers past it are counted and left out.
    #[schemars(range(min = 1))]
    pub max_nodes: u32,
    /// The most live edges to track. New ones past it are counted and left out.
    #[schemars(range(min = 1))]
    pub max_edges: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Sensitivity {
    Low,
    #[default]
    Normal,
    High,
}

impl Default for DetectionSettings {
    fn default() -> Self {
        Self {
            internal: Vec::new(),
            sensitivity: Sensitivity::Normal,
            idle_hours: 24,
            memory_days: 35,
            max_nodes: 1_000_000,
            max_edges: 4_000_000,
        }
    }
}
