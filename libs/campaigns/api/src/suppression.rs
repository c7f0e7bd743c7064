//! Rules that hide campaigns for a time.

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use spoor_findings::Behaviour;
use spoor_records::Time;
use spoor_settings::range;
use utoipa::ToSchema;

/// Evidence is covered when it meets every condition that is given.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub reason: String,
    pub expires: Time,
    /// An address or a range.
    #[serde(default, deserialize_with = "range::optional")]
    #[schema(value_type = Option<String>)]
    pub host: Option<IpNet>,
    /// An address or a range.
    #[serde(default, deserialize_with = "range::optional")]
    #[schema(value_type = Option<String>)]
    pub peer: Option<IpNet>,
    pub port: Option<u16>,
    pub behaviour: Option<Behaviour>,
}

impl Rule {
    /// What the rule covers, in words.
    pub fn conditions(&self) -> String {
        let conditions = [
            self.behaviour.map(spoor_text::name_of),
            self.host.map(|host| format!("from {host}")),
            self.peer.map(|peer| format!("to {peer}")),
            self.port.map(|port| format!("on port {port}")),
        ];
        conditions.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

/// A rule in force.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Suppression {
    pub number: i64,
    pub author: String,
    pub rule: Rule,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SuppressionList {
    pub items: Vec<Suppression>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RuleAdded {
    pub number: i64,
}
