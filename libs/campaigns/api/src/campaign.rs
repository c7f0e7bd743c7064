//! The queue, one campaign, and a verdict on it.

use serde::{Deserialize, Serialize};
use spoor_alerts::{AffectedAsset, Alert, Totals};
use spoor_findings::{Judgement, Stage};
use spoor_records::Time;
use spoor_settings::Severity;
use utoipa::{IntoParams, ToSchema};

use crate::{AuditEntry, ContainmentRequest, PageQuery};

/// Which of the queue's views a campaign is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    #[default]
    Open,
    Review,
    Confirmed,
    Dismissed,
    Suppressed,
}

impl State {
    pub const ALL: [Self; 5] = [Self::Open, Self::Review, Self::Confirmed, Self::Dismissed, Self::Suppressed];
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct QueueQuery {
    pub state: State,
    pub limit: Option<u32>,
    pub cursor: Option<String>,
}

impl QueueQuery {
    pub fn page(&self) -> PageQuery {
        PageQuery { limit: self.limit, cursor: self.cursor.clone() }
    }
}

/// A campaign or a review item, in brief.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct QueueItem {
    pub id: String,
    pub tenant: String,
    pub state: State,
    /// From 20 to 100. The queue has the highest first.
    pub priority: u8,
    pub severity: Severity,
    pub score: f32,
    /// When it was detected.
    pub raised: Time,
    /// When it last had a finding or a signal.
    pub updated: Time,
    /// With the times of its traffic.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub totals: Option<Totals>,
    pub assets: Vec<AffectedAsset>,
    pub stages: Vec<Stage>,
    pub actors: Vec<String>,
    pub summary: String,
}

impl QueueItem {
    /// The times of its first and last traffic. Spoor 0.1.0 gave only those of its findings.
    pub fn seen(&self) -> (Time, Time) {
        self.totals.map_or((self.raised, self.updated), |totals| (totals.first_seen, totals.last_seen))
    }
}

/// A campaign or a review item as it stands now, with what analysts and policy decided about it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Campaign)]
pub struct CampaignDetail {
    #[serde(flatten)]
    pub alert: Alert,
    pub state: State,
    pub priority: u8,
    pub raised: Time,
    #[schema(required)]
    pub suppressed_until: Option<Time>,
    pub requests: Vec<ContainmentRequest>,
    pub audit: Vec<AuditEntry>,
    /// Send it with a verdict, which is then refused if somebody else has judged the campaign meanwhile.
    #[serde(default)]
    #[schema(required)]
    pub version: String,
}

#[derive(Clone, Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct VerdictQuery {
    /// The campaign's `version` when you read it.
    pub version: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Verdict)]
pub struct VerdictBody {
    pub judgement: Judgement,
    /// For the audit trail.
    pub note: Option<String>,
}
