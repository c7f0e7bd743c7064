use serde::{Deserialize, Serialize};
use spoor_records::Time;
use spoor_settings::{ContainmentAction, Severity};
use utoipa::ToSchema;

/// A request to a SOAR to isolate a host, reset a credential or block an address.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Request)]
pub struct ContainmentRequest {
    pub number: i64,
    pub tenant: String,
    pub campaign: String,
    pub time: Time,
    pub action: ContainmentAction,
    /// An address or a user's name.
    pub target: String,
    pub site: u16,
    pub severity: Severity,
    pub reason: String,
    pub state: RequestState,
    #[schema(required)]
    pub decided_by: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RequestState {
    DryRun,
    Protected,
    /// Waits for an analyst.
    Pending,
    /// In the outbox.
    Approved,
    Sent,
    Rejected,
    /// Its campaign no longer calls for it.
    Cancelled,
}
