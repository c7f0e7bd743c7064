use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use spoor_assessment::Attribution;
use spoor_findings::{Stage, Traffic};
use spoor_records::{Host, Time};
use utoipa::ToSchema;

/// Something that a source other than flows says about a host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Signal {
    /// Comes from the content, so a signal that is sent twice counts once.
    pub id: String,
    pub time: Time,
    pub host: Host,
    pub kind: SignalKind,
    /// The product or feed that it came from.
    pub source: String,
    pub description: String,
    /// How sure the source is that this is hostile, from 0 to 1. At 0 it is context only.
    pub confidence: f32,
    pub stages: Vec<Stage>,
    pub techniques: Vec<String>,
    #[schema(required)]
    pub user: Option<String>,
    /// The other end, for a signal about a connection.
    #[schema(value_type = Option<String>, required)]
    pub peer: Option<IpAddr>,
    #[schema(required)]
    pub port: Option<u16>,
    /// Many hosts use the peer, so it ties no victims together and must not be blocked.
    pub shared_peer: bool,
    /// Of files, in lower-case hexadecimal.
    pub hashes: Vec<String>,
    pub actors: Vec<String>,
    /// The names that intelligence gives to the operation or its malware.
    pub threats: Vec<String>,
    /// What the malware model says of a file that the host had. An alert has it under `malware` instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<Box<Attribution>>,
    /// For a contact with a listed peer, which began at `time`. It is kept current while the contact goes on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traffic: Option<Traffic>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SignalKind {
    Endpoint,
    Identity,
    Intelligence,
}

impl Signal {
    /// A signal that says nothing yet, to build others from.
    pub fn blank(kind: SignalKind, time: Time, host: Host) -> Self {
        Self {
            id: String::new(),
            time,
            host,
            kind,
            source: String::new(),
            description: String::new(),
            confidence: 0.0,
            stages: Vec::new(),
            techniques: Vec::new(),
            user: None,
            peer: None,
            port: None,
            shared_peer: false,
            hashes: Vec::new(),
            actors: Vec::new(),
            threats: Vec::new(),
            file: None,
            traffic: None,
        }
    }

    pub fn last_seen(&self) -> Time {
        self.traffic.map_or(self.time, |traffic| traffic.last)
    }
}
