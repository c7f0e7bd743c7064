use serde::{Deserialize, Serialize};
use spoor_records::Time;
use utoipa::ToSchema;

/// The figures of a whole campaign, also of the victims and evidence that one alert leaves out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Totals {
    /// How many victims it has.
    pub hosts: u64,
    /// The time of its first traffic or outside event, however much later that was detected.
    pub first_seen: Time,
    pub last_seen: Time,
    /// Of all its evidence, and all its contacts with listed peers.
    pub connections: u64,
    /// What the clients sent in those. `None` if nothing counted it.
    #[schema(required)]
    pub client_bytes: Option<u64>,
    #[schema(required)]
    pub server_bytes: Option<u64>,
    /// The part of `client_bytes` that is evidence of exfiltration.
    pub exfiltrated_bytes: u64,
    /// Some of its traffic was not counted, as under Spoor 0.1.0, so the true counts and amounts may be higher.
    #[serde(default)]
    pub lower_bound: bool,
}

impl Totals {
    /// What a reader is told when `lower_bound` is set.
    pub const LOWER_BOUND_NOTE: &str = "Some of its traffic was not counted, so counts and amounts are lower bounds.";

    /// In both directions.
    pub fn bytes(&self) -> u64 {
        self.client_bytes.unwrap_or(0).saturating_add(self.server_bytes.unwrap_or(0))
    }
}
