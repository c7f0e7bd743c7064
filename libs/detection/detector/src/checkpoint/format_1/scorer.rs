//! The tenant's statistics, embeddings and verdicts, what has been reported, and a sweep under way.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};
use spoor_findings::{
    FeatureRows,
    format_1::{BEHAVIOURS, EDGE_FEATURES, HOST_FEATURES, name_edges},
};

use super::{
    graph::{Host, Moment},
    stream::{Bytes, Stream},
};
use crate::checkpoint::{
    columns::{Column, Columns},
    error::CheckpointError,
};

const EXTREME_FEATURES: [&str; 6] = ["OpenedHour", "OpenedDay", "SentHour", "SentDay", "ReceivedDay", "SentDayExcess"];

/// Bare numbers that are passed on with the names of a host's features.
#[derive(Deserialize)]
struct HostRows(Vec<f32>);

impl Serialize for HostRows {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        FeatureRows::new(&HOST_FEATURES, self.0.chunks_exact(HOST_FEATURES.len())).serialize(serializer)
    }
}

/// The same for an edge's.
#[derive(Deserialize)]
struct EdgeRows(Vec<f32>);

impl Serialize for EdgeRows {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        name_edges([&self.0]).serialize(serializer)
    }
}

/// As the value of a table, it is one edge.
impl Columns for EdgeRows {
    const WIDTH: usize = EDGE_FEATURES.len() * f32::WIDTH;

    fn describe(_: &str, columns: &mut Vec<Column>) {
        for feature in EDGE_FEATURES {
            f32::describe(feature, columns);
        }
    }

    fn write(&self, row: &mut [u8]) {
        for (value, cell) in self.0.iter().zip(row.chunks_exact_mut(f32::WIDTH)) {
            value.write(cell);
        }
    }

    fn read(row: &[u8]) -> Self {
        Self(row.chunks_exact(f32::WIDTH).map(f32::read).collect())
    }
}

#[derive(Serialize, Deserialize)]
struct Statistics<Rows> {
    mean: Rows,
    mean_square: Rows,
    steps: u32,
}

#[derive(Serialize, Deserialize)]
struct TenantStatistics {
    hosts: Statistics<HostRows>,
    outside_edges: Statistics<EdgeRows>,
    inside_edges: Statistics<EdgeRows>,
}

#[derive(Serialize, Deserialize)]
struct History {
    rows: Bytes,
    steps: Bytes,
}

#[derive(Serialize, Deserialize)]
struct Cached {
    history: History,
    blended: Bytes,
    suspicion: [f32; 1 + BEHAVIOURS.len()],
    step: i64,
}

#[derive(Serialize, Deserialize)]
struct Drift {
    bins: Vec<f32>,
    upper_decile: Option<f32>,
}

#[derive(Serialize)]
struct Extremes {
    today: FeatureRows,
    earlier: FeatureRows,
    days: u32,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Judgement {
    TruePositive,
    FalsePositive,
}

#[derive(Serialize)]
struct Verdict {
    id: String,
    judgement: Judgement,
    hosts: Vec<Host>,
    edges: FeatureRows,
    from_format_1: bool,
}

#[derive(Serialize, Deserialize)]
struct Recogniser {
    #[serde(serialize_with = "serialize_edges")]
    confirmed: Vec<Vec<f32>>,
    weights: EdgeRows,
    threshold: f32,
}

fn serialize_edges<S: Serializer>(edges: &[Vec<f32>], serializer: S) -> Result<S::Ok, S::Error> {
    name_edges(edges).serialize(serializer)
}

#[derive(Serialize, Deserialize)]
struct Fit {
    recognisers: Vec<Recogniser>,
    refused: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Sent {
    #[serde(serialize_with = "serialize_behaviour")]
    behaviour: usize,
    peer: Host,
    at: i64,
}

fn serialize_behaviour<S: Serializer>(number: &usize, serializer: S) -> Result<S::Ok, S::Error> {
    BEHAVIOURS.get(*number).serialize(serializer)
}

#[derive(Serialize, Deserialize)]
struct Sweep {
    moment: Moment,
    hosts: Vec<u32>,
    early: Vec<Snapshot>,
    early_hosts: usize,
    waves_left: usize,
    sampled_wave: usize,
    pause: i64,
    due: i64,
    features: Sums<HostRows>,
    embeddings: Sums<Vec<f32>>,
}

#[derive(Serialize, Deserialize)]
struct Snapshot {
    graph: Neighbourhoods,
    hosts: Vec<u32>,
    edges: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
struct Neighbourhoods {
    hosts: HostRows,
    offsets: Vec<u32>,
    edges: EdgeRows,
    mean: Vec<f32>,
    deviation: Vec<f32>,
}

#[derive(Serialize, Deserialize)]
struct Sums<Rows> {
    values: Rows,
    squares: Rows,
    rows: f32,
}

pub(super) fn convert(stream: &mut Stream) -> Result<(), CheckpointError> {
    stream.rebuildable("statistics").copy::<TenantStatistics>("statistics")?;
    convert_embeddings(stream.rebuildable("embeddings"))?;

    let (today, earlier, days): ([[f32; EXTREME_FEATURES.len()]; 2], _, _) = stream.next()?;
    let [today, earlier] =
        [today, earlier].map(|sides| FeatureRows::new(&EXTREME_FEATURES, sides.iter().map(|side| &side[..])));
    stream.durable("extremes").document("extremes", &Extremes { today, earlier, days })?;

    convert_verdicts(stream.durable("verdicts"))?;
    stream.durable("reports").copy::<BTreeMap<Host, Vec<Sent>>>("sent")?;
    stream.copy_map::<i64, EdgeRows>("reviewed")?;
    stream.durable("sweep").copy::<Option<Sweep>>("sweep")
}

fn convert_embeddings(stream: &mut Stream) -> Result<(), CheckpointError> {
    stream.document("behaviours", &BEHAVIOURS)?;
    let mut ids = 0_u32..;
    stream.batches(|stream, slots: Vec<Option<Cached>>, _| {
        let hosts: Vec<_> = slots.into_iter().zip(&mut ids).filter_map(|(slot, id)| Some((id, slot?))).collect();
        stream.document("hosts", &hosts)
    })?;
    let peaks: Vec<Option<f32>> = stream.next()?;
    stream.writer().table("peaks", (0_u32..).zip(&peaks).filter_map(|(id, peak)| Some((id, peak.as_ref()?))))?;
    stream.copy::<History>("pooled")?;
    stream.copy::<Drift>("drift")
}

fn convert_verdicts(stream: &mut Stream) -> Result<(), CheckpointError> {
    let mut judged: BTreeMap<String, (Judgement, Vec<Vec<f32>>)> = stream.next()?;
    let ids_in_order: Vec<String> = stream.next()?;
    stream.copy_map::<Host, EdgeRows>("retained")?;
    let mut victims: BTreeMap<String, Vec<Host>> = stream.next()?;
    for id in ids_in_order {
        let (judgement, edges) = judged.remove(&id).ok_or(CheckpointError::Damaged)?;
        let hosts = victims.remove(&id).unwrap_or_default();
        stream
            .document("verdict", &Verdict { id, judgement, hosts, edges: name_edges(&edges), from_format_1: true })?;
    }
    // These are the edges of the false positives that were not refused.
    let _dismissed: Vec<Vec<Vec<f32>>> = stream.next()?;
    stream.copy::<Fit>("fit")
}
