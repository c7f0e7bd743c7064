use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use spoor_assessment::Attribution;
use spoor_findings::{Evidence, Stage};
use spoor_records::{Host, Time};
use spoor_settings::{Criticality, Severity};
use utoipa::ToSchema;

use crate::Signal;

/// A campaign as it stood when it was raised, or when it gained a host or a stage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Alert {
    pub id: String,
    pub time: Time,
    /// Believed compromised, not merely scanned or contacted.
    #[schema(value_type = Vec<String>)]
    pub hosts: Vec<IpAddr>,
    pub score: f32,
    pub severity: Severity,
    pub stages: Vec<Stage>,
    pub techniques: Vec<String>,
    pub summary: String,
    pub evidence: Vec<Evidence>,
    pub actions: Vec<String>,
    pub tenant: String,
    /// The tenant's namespace, on Kubernetes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// No other alert has it, of this tenant or another. An alert that Spoor 0.1.0 queued has none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message_id: String,
    /// Ids of campaigns that turned out to be part of this one.
    pub merged: Vec<String>,
    /// Counts this campaign's alerts, from 1.
    pub revision: u32,
    /// The hosts again, each with its site and what the asset list says of it.
    pub assets: Vec<AffectedAsset>,
    /// Accounts that were in use on the hosts.
    pub users: Vec<UserOnHost>,
    /// Threat actors that intelligence or malware attribution connects with it.
    pub actors: Vec<String>,
    pub signals: Vec<Signal>,
    /// Files on the hosts that the malware model has judged, the most urgent first.
    #[serde(default)]
    #[schema(required)]
    pub malware: Vec<Attribution>,
}

impl Alert {
    /// The same each time that this alert is sent, so that a receiver can drop repeats.
    pub fn message_id(&self) -> String {
        if self.message_id.is_empty() { format!("{}-{}", self.id, self.revision) } else { self.message_id.clone() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AffectedAsset {
    pub host: Host,
    pub name: String,
    pub owner: String,
    pub criticality: Criticality,
    pub protected: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = User)]
pub struct UserOnHost {
    pub user: String,
    pub host: Host,
}
