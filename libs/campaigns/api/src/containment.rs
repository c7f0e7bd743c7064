use serde::{Deserialize, Serialize};
use spoor_records::Time;
use spoor_settings::{ContainmentAction, Severity};
use utoipa::ToSchema;

/// A request to a SOAR to isolate a host, reset a credential or block an address.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Request)]
pub struct ContainmentRequest {
    /// Counts this tenant's requests.
    pub number: i64,
    /// No other tenant's request has it. It is sent as `webhook-id`. A request that Spoor 0.1.0 made has none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub id: String,
    pub tenant: String,
    /// The tenant's namespace, on Kubernetes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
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

impl ContainmentRequest {
    /// The same each time that this request is sent, so that the SOAR can drop repeats.
    pub fn message_id(&self) -> String {
        if self.id.is_empty() { format!("request-{}-{}", self.time.0, self.number) } else { self.id.clone() }
    }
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
