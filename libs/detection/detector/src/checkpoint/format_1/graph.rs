//! The graph, with its hops, its visitors and its peers' names.

use std::{collections::BTreeMap, net::IpAddr};

use serde::{Deserialize, Serialize};

use super::stream::{self, Bytes, Stream};
use crate::checkpoint::{
    columns::{Column, Columns, columns},
    error::CheckpointError,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Host {
    site: u16,
    address: IpAddr,
}
columns!(Host { site, address });

#[derive(Serialize, Deserialize)]
pub(super) struct Moment {
    clock: Clock,
    activity: Option<(Calendar, Meter)>,
}

#[derive(Serialize, Deserialize)]
struct Clock {
    now: i64,
    step: i64,
    observed_steps: u32,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Calendar {
    step: i64,
    day_start: u16,
    days: u16,
}
columns!(Calendar { step, day_start, days });

#[derive(Serialize, Deserialize)]
struct Meter {
    step: f32,
    hour: f32,
    day: f32,
    peak: Level,
    usual: Level,
}

#[derive(Serialize, Deserialize)]
struct Level {
    hour: f32,
    day: f32,
}

#[derive(Deserialize)]
struct Node {
    host: Host,
    born: i64,
    born_after_baseline: bool,
    last_seen: i64,
    clients: u32,
    admin_clients: u32,
    newcomers: f32,
    newcomers_step: i64,
    profile: Option<Box<Profile>>,
}
columns!(Node { host, born, born_after_baseline, last_seen, clients, admin_clients, newcomers, newcomers_step } apart { profile });

#[derive(Deserialize)]
struct Profile {
    calendar: Calendar,
    meters: Meters,
    alive: bool,
    conversations: u8,
    client_hours: u32,
    last_client_hour: Option<i64>,
    inside_servers: u32,
    outside_servers: u32,
    census: Census,
    last_kerberos: Option<i64>,
    last_visitor: Option<i64>,
    burst: (i64, u16),
    hop_history: HopHistory,
    suspect_until: Option<i64>,
    active: Vec<u32>,
    active_step: Option<i64>,
    swept_step: Option<i64>,
    pinned: Vec<u32>,
    notable: u8,
    notable_step: i64,
}
columns!(Profile {
    calendar, meters, alive, conversations, client_hours, last_client_hour, inside_servers, outside_servers, census,
    last_kerberos, last_visitor, burst, hop_history, suspect_until, active_step, swept_step, notable, notable_step
} apart { active, pinned });

/// Thirteen meters of seven numbers.
const METERS_BYTES: usize = 13 * 7 * 4;

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Bytes")]
struct Meters([u8; METERS_BYTES]);

impl TryFrom<Bytes> for Meters {
    type Error = std::array::TryFromSliceError;

    fn try_from(bytes: Bytes) -> Result<Self, Self::Error> {
        bytes.0[..].try_into().map(Self)
    }
}

impl Columns for Meters {
    const WIDTH: usize = METERS_BYTES;

    fn describe(name: &str, columns: &mut Vec<Column>) {
        stream::describe(name, "Meters", columns);
    }

    fn write(&self, row: &mut [u8]) {
        row.copy_from_slice(&self.0);
    }

    fn read(row: &[u8]) -> Self {
        Self(Columns::read(row))
    }
}

#[derive(Clone, Copy, Deserialize)]
struct Census {
    outside: u32,
    rare: u32,
    rare_rhythms: u32,
}
columns!(Census { outside, rare, rare_rhythms });

#[derive(Clone, Copy, Deserialize)]
struct HopHistory {
    path: Option<(u32, i64)>,
    depth: u32,
    has_left: bool,
    reached: f32,
    today: f32,
    earlier: f32,
    earlier_days: f32,
}
columns!(HopHistory { path, depth, has_left, reached, today, earlier, earlier_days });

#[derive(Clone, Copy, Deserialize)]
struct Subnet {
    site: u16,
    prefix: u64,
}
columns!(Subnet { site, prefix });

#[derive(Deserialize)]
struct SubnetUse {
    nodes: u32,
    pairs: u32,
}
columns!(SubnetUse { nodes, pairs });

#[derive(Deserialize)]
struct Pair {
    #[serde(with = "postcard::fixint::le")]
    step_and_administrative: i32,
}
columns!(Pair { step_and_administrative });

#[derive(Deserialize)]
struct Hop {
    at: i64,
    surprise: f32,
    habit: f32,
    new_subnets: bool,
    source_reached: f32,
    path: Option<u32>,
}
columns!(Hop { at, surprise, habit, new_subnets, source_reached, path });

#[derive(Serialize, Deserialize)]
struct Path {
    weight: f32,
    hops: u32,
    depth: u32,
    sources: u32,
    members: Vec<u32>,
    last_hop: i64,
}

#[derive(Serialize, Deserialize)]
struct Rates {
    counts: [[[f32; 2]; 9]; 4],
    settled_counts: [[[f32; 2]; 9]; 4],
    exposure: [[f32; 9]; 4],
    counted_steps: u32,
}

#[derive(Serialize, Deserialize)]
struct Admission {
    strangers: u32,
    filter: Option<FloodFilter>,
}

#[derive(Serialize, Deserialize)]
struct FloodFilter {
    slots: Bytes,
    admitted: u32,
    refused: u32,
}

#[derive(Serialize, Deserialize)]
struct Machines {
    holders: BTreeMap<Host, String>,
    places: BTreeMap<String, Place>,
}

#[derive(Serialize, Deserialize)]
enum Place {
    At(Host),
    Away(u32, i64),
}

#[derive(Clone, Copy, Deserialize)]
struct Visitor {
    address: IpAddr,
    server: Host,
    proto: u8,
    port: u16,
}
columns!(Visitor { address, server, proto, port });

#[derive(Deserialize)]
struct Visits {
    first: i64,
    last: i64,
    count: u32,
}
columns!(Visits { first, last, count });

#[derive(Serialize)]
struct Totals {
    moment: Moment,
    hosts: u32,
    internal_nodes: u32,
    last_upkeep: i64,
}

const GENERATIONS: [&str; 2] = ["current", "previous"];

pub(super) fn convert(stream: &mut Stream) -> Result<(), CheckpointError> {
    let clock = stream.durable("graph").next()?;
    convert_slab(stream, "free_nodes", convert_nodes)?;
    convert_slab(stream, "free_edges", convert_edges)?;
    stream.copy_raw_map("services", "ServiceKey", "Service")?;
    stream.copy_map::<Subnet, SubnetUse>("subnets")?;
    stream.copy_map::<(u16, bool), u32>("port_edges")?;

    stream.durable("hops").copy_map::<(u32, u32), Hop>("recent")?;
    stream.copy::<BTreeMap<u32, Path>>("paths")?;
    stream.copy::<u32>("next_path")?;
    stream.copy_map::<(Subnet, Subnet), i64>("subnet_pairs")?;
    stream.copy::<Rates>("rates")?;

    for generation in GENERATIONS {
        stream.durable("peer_names").copy::<BTreeMap<IpAddr, Vec<String>>>(generation)?;
    }

    let (hosts, activity) = stream.durable("graph").next()?;
    stream.copy_map::<Host, u32>("addresses")?;
    let internal_nodes = stream.next()?;
    stream.copy::<Admission>("admission")?;
    stream.copy_raw_map("dormant_edges", "EdgeKey", "Dormant")?;
    stream.copy_map::<(u32, u32), Pair>("pairs")?;
    stream.copy::<Vec<u32>>("active_hosts")?;
    let last_upkeep = stream.next()?;
    stream.document("totals", &Totals { moment: Moment { clock, activity }, hosts, internal_nodes, last_upkeep })?;
    stream.copy::<Machines>("machines")?;

    for generation in GENERATIONS {
        stream.durable("visitors").copy_map::<Visitor, Visits>(generation)?;
    }
    Ok(())
}

/// A slab is pages of slots, the number of slots, and the ids of the free ones.
fn convert_slab<Item: serde::de::DeserializeOwned>(
    stream: &mut Stream,
    free_part: &str,
    convert_page: impl Fn(&mut Stream, &[(u32, Item)]) -> Result<(), CheckpointError>,
) -> Result<(), CheckpointError> {
    let mut first_id = 0;
    for _ in 0..stream.next::<usize>()? {
        let slots: Vec<Option<Item>> = stream.next()?;
        let ids = first_id..first_id + slots.len() as u32;
        first_id = ids.end;
        let items: Vec<_> = ids.zip(slots).filter_map(|(id, slot)| Some((id, slot?))).collect();
        convert_page(stream, &items)?;
    }
    let _slots: u32 = stream.next()?;
    stream.copy::<Vec<u32>>(free_part)
}

fn convert_nodes(stream: &mut Stream, nodes: &[(u32, Node)]) -> Result<(), CheckpointError> {
    let profiles = || nodes.iter().filter_map(|(id, node)| Some((*id, node.profile.as_deref()?)));
    let listed = |list: fn(&Profile) -> &[u32]| {
        profiles().flat_map(move |(id, profile)| list(profile).iter().map(move |edge| (id, edge)))
    };
    let mut section = stream.writer();
    section.table("nodes", nodes.iter().map(|(id, node)| (*id, node)))?;
    section.table("profiles", profiles())?;
    section.table("active_edges", listed(|profile| &profile.active))?;
    section.table("pinned_edges", listed(|profile| &profile.pinned))
}

fn convert_edges(stream: &mut Stream, edges: &[(u32, Bytes)]) -> Result<(), CheckpointError> {
    let mut rows = Vec::new();
    for (id, edge) in edges {
        rows.extend(id.to_le_bytes());
        rows.extend(&edge.0);
    }
    stream.raw_rows("edges", ("u32", "Edge"), 0, &rows)
}
