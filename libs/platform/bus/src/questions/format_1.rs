//! The questions and answers of Spoor 0.1.0. They are postcard, which has no names, so these types must never change.
//!
//! As JSON they look like the types in [`spoor_findings::question`], and that is how one becomes the other. So a field
//! that is added there takes its default in an answer from 0.1.0, and is left out of an answer to 0.1.0.

use std::{collections::BTreeMap, net::IpAddr};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use spoor_records::Time;

/// Converts between a type of this module and its counterpart, by the names of variants and fields.
pub fn convert<To: DeserializeOwned>(from: &impl Serialize) -> serde_json::Result<To> {
    serde_json::from_slice(&serde_json::to_vec(from)?)
}

#[derive(Serialize, Deserialize)]
pub enum Question {
    Status,
    Host(Host),
    Peers { since: Time, after: Option<IpAddr> },
    Contacts(Vec<IpAddr>),
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Status(DetectorStatus),
    Host(Option<HostView>),
    Peers(PeerPage),
    Contacts(Vec<Contact>),
}

#[derive(Serialize, Deserialize)]
pub struct Host {
    site: u16,
    address: IpAddr,
}

#[derive(Serialize, Deserialize)]
pub struct DetectorStatus {
    phase: Phase,
    learning_progress: f32,
    event_time: Option<Time>,
    flows: u64,
    hosts: u64,
    edges: u64,
    dropped: BTreeMap<String, u64>,
    client_rules: BTreeMap<String, u64>,
    refused_verdicts: Vec<String>,
}

#[derive(Serialize, Deserialize)]
enum Phase {
    Learning,
    Detecting,
}

#[derive(Serialize, Deserialize)]
pub struct PeerPage {
    now: Time,
    peers: Vec<(IpAddr, Vec<String>)>,
    more: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Contact {
    host: Host,
    peer: Host,
    inbound: bool,
    proto: u8,
    port: u16,
    first_seen: Time,
    last_seen: Time,
    connections: u32,
    clients: u32,
}

#[derive(Serialize, Deserialize)]
pub struct HostView {
    first_seen: Time,
    last_seen: Time,
    clients: u32,
    inside_servers: u32,
    outside_servers: u32,
    habits: Vec<HabitView>,
    contacts: Vec<Contact>,
}

#[derive(Serialize, Deserialize)]
struct HabitView {
    name: String,
    in_bytes: bool,
    today: f32,
    usual: f32,
}
