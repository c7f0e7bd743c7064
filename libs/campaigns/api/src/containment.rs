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
    /// Why it failed, or why an approved request has not arrived yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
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
    /// The SOAR refused it. It is sent again only if an analyst retries it.
    Failed,
    Rejected,
    /// Its campaign no longer calls for it.
    Cancelled,
}

impl RequestState {
    /// It may still reach the SOAR on an analyst's word alone, or with none.
    pub fn is_unsent(self) -> bool {
        matches!(self, Self::Pending | Self::Approved | Self::Failed)
    }
}

/// What an analyst can do with a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Decision {
    Approve,
    Reject,
    Retry,
    Recall,
}

impl Decision {
    pub const ALL: [Self; 4] = [Self::Approve, Self::Reject, Self::Retry, Self::Recall];

    /// The state that it leads to, if it can be taken in this one.
    pub fn outcome(self, state: RequestState) -> Option<RequestState> {
        use RequestState::{Approved, DryRun, Failed, Pending, Protected, Rejected};
        match (self, state) {
            (Self::Approve, Pending) | (Self::Retry, Failed) => Some(Approved),
            (Self::Reject, Pending) | (Self::Recall, Approved | Failed) => Some(Rejected),
            (Self::Retry, DryRun | Protected | Rejected) => Some(Pending),
            _ => None,
        }
    }
}
