//! What each service answers at `/status`. The operator turns these into a tenant's conditions and its GPU count.
//!
//! Totals count from the start of the process. Every field has a default, so that an operator can read the reports of
//! older and newer services.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use spoor_findings::DetectorStatus;
use spoor_records::Time;

/// A service fills in its own section.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Report {
    /// From [`spoor_bus::Bus::problem`]. The operator answers by restoring the tenant's account and streams.
    pub bus_problem: Option<String>,
    /// Why the service cannot write its state, or what it found damaged there.
    pub storage_problem: Option<String>,
    /// Why the service is not reading on in its stream, or that it has lately set messages of that stream aside.
    pub stream_problem: Option<String>,
    pub ingest: Option<IngestReport>,
    pub graph: Option<GraphReport>,
    pub inference: Option<InferenceReport>,
    pub correlation: Option<CorrelationReport>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct IngestReport {
    /// Flows that JetStream has acknowledged.
    pub flows: u64,
    /// Why no flows have come of late. `None` while any source keeps to its rhythm.
    pub silence: Option<Silence>,
    /// Every source that is remembered. Read the replicas' lists through [`merge_sources`].
    pub sources: Vec<SourceReport>,
    /// Anything else, such as each exporter's health. The operator does not read it.
    pub detail: serde_json::Value,
}

/// One exporter, uploader, forwarder or Kafka input, or a site of the settings that has none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SourceReport {
    /// The same on every replica, such as `exporter 192.0.2.1`.
    pub name: String,
    pub site: u16,
    pub last_flows: Option<Time>,
    /// How long it may go without flows, which follows from its own rhythm.
    pub silent_after_seconds: i64,
    /// Why it counts as silent. The message stays the same while the silence lasts.
    pub silence: Option<Silence>,
}

/// Each source once, as the replica that heard it last sees it, in order of name.
pub fn merge_sources<'a>(reports: impl IntoIterator<Item = &'a IngestReport>) -> Vec<SourceReport> {
    let freshness = |source: &SourceReport| (source.last_flows, source.silence.is_none());
    let mut merged: BTreeMap<&str, &SourceReport> = BTreeMap::new();
    for source in reports.into_iter().flat_map(|report| &report.sources) {
        let known = merged.entry(&source.name).or_insert(source);
        if freshness(source) > freshness(known) {
            *known = source;
        }
    }
    merged.into_values().cloned().collect()
}

/// Becomes the reason and the message of the tenant's `ReceivingFlows` condition.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Silence {
    /// One CamelCase word, such as `NoDatagrams` or `MissingTemplates`.
    pub reason: String,
    /// A sentence that says what to check.
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct GraphReport {
    pub detector: DetectorStatus,
    pub model_digest: String,
    /// Messages in the flow stream that are still to be read.
    pub backlog: u64,
    /// The time that requests have spent waiting for an inference pod to be free, added over all requests.
    pub inference_wait_seconds: f64,
    /// Why the last inference request failed, until one succeeds.
    pub inference_problem: Option<String>,
    /// Messages that the stream's quota evicted before they were read, in the last hour.
    pub recently_evicted: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct InferenceReport {
    pub requests: u64,
    /// The numbers in those requests: a measure of work that does not depend on the back end's speed.
    pub work: u64,
    /// The time for which the model has been running.
    pub busy_seconds: f64,
    /// The time that requests have spent in this pod's queue, added over all requests.
    pub wait_seconds: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct CorrelationReport {
    pub open_campaigns: u64,
    /// The problem of each output that has one, and the SOAR's. Spoor 0.1.0 does not say.
    pub failing_outputs: Option<BTreeMap<String, String>>,
    /// Messages in the findings stream that are still to be read.
    pub backlog: u64,
    /// Messages that the stream's quota evicted before they were read, in the last hour.
    pub recently_evicted: u64,
}
