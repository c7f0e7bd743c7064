use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::{Evidence, Stage, Time};

/// A campaign as it stood when it was raised, or when it gained a host or a stage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    pub id: String,
    pub time: Time,
    /// Believed compromised, not merely scanned or contacted.
    pub hosts: Vec<IpAddr>,
    pub score: f32,
    pub severity: Severity,
    pub stages: Vec<Stage>,
    pub techniques: Vec<String>,
    pub summary: String,
    pub evidence: Vec<Evidence>,
    pub actions: Vec<String>,
    pub tenant: String,
    /// Ids of campaigns that turned out to be part of this one.
    pub merged: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Medium,
    High,
    Critical,
}
