use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use spoor_records::Time;
use utoipa::ToSchema;

/// Where a tenant's detector stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DetectorStatus {
    pub phase: Phase,
    /// From 0 to 1; 1 once the phase is `Detecting`.
    pub learning_progress: f32,
    #[schema(required)]
    pub event_time: Option<Time>,
    pub flows: u64,
    pub hosts: u64,
    pub edges: u64,
    /// Records and nodes left out, by reason.
    pub dropped: BTreeMap<String, u64>,
    /// How many conversations had their client chosen by each rule.
    pub client_rules: BTreeMap<String, u64>,
    /// Ids of verdicts that the tenant's head left out, because they failed the check on retained examples.
    pub refused_verdicts: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum Phase {
    /// No baseline yet: blatant behaviour alerts, novelty does not.
    #[default]
    Learning,
    Detecting,
}
