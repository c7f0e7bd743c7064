//! What an analyst reads: the queue, one campaign, and one host's record.

use std::collections::BTreeMap;

use rusqlite::params;
use serde::{Deserialize, Serialize};
use spoor_alerts::{AffectedAsset, Alert, Signal};
use spoor_assessment::Priority;
use spoor_findings::Stage;
use spoor_records::{Host, Time};
use spoor_settings::{Criticality, Severity};
use spoor_text::name_of;

use crate::{Correlator, State, StoreError, audit::AuditEntry, campaign::Campaign, containment::Request};

const DEFAULT_PAGE: u32 = 50;
const MAX_PAGE: u32 = 500;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct QueueQuery {
    pub state: State,
    pub limit: Option<u32>,
    /// The `next` of the page before.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QueueItem {
    pub id: String,
    pub tenant: String,
    pub state: State,
    pub priority: u8,
    pub severity: Severity,
    pub score: f32,
    pub raised: Time,
    pub updated: Time,
    pub assets: Vec<AffectedAsset>,
    pub stages: Vec<Stage>,
    pub actors: Vec<String>,
    pub summary: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct CampaignDetail {
    #[serde(flatten)]
    pub alert: Alert,
    pub state: State,
    pub priority: u8,
    pub raised: Time,
    pub suppressed_until: Option<Time>,
    pub requests: Vec<Request>,
    pub audit: Vec<AuditEntry>,
}

#[derive(Clone, Debug, Serialize)]
pub struct HostRecord {
    pub asset: AffectedAsset,
    pub campaigns: Vec<QueueItem>,
    pub users: Vec<String>,
    pub signals: Vec<Signal>,
}

/// From 20 to 100: how far it has come, what it has reached, and how sure Spoor is.
pub fn priority(alert: &Alert) -> u8 {
    let severity = match alert.severity {
        Severity::Medium => 20,
        Severity::High => 40,
        Severity::Critical => 60,
    };
    let worth = match alert.assets.iter().map(|asset| asset.criticality).max().unwrap_or_default() {
        Criticality::Low => 0,
        Criticality::Normal => 10,
        Criticality::High => 20,
        Criticality::Critical => 30,
    };
    let malware = match alert.malware.first().map(|file| file.priority) {
        None | Some(Priority::Low) => 0,
        Some(Priority::High) => 5,
        Some(Priority::Urgent) => 10,
    };
    (severity + worth + malware + (alert.score.clamp(0.0, 1.0) * 10.0).round() as u8).min(100)
}

impl QueueQuery {
    pub fn page_size(&self) -> Result<u32, StoreError> {
        let size = Some(self.limit.unwrap_or(DEFAULT_PAGE)).filter(|size| (1..=MAX_PAGE).contains(size));
        size.ok_or_else(|| StoreError::Invalid(format!("limit runs from 1 to {MAX_PAGE}")))
    }

    pub fn position<T>(&self, start: T, parse: impl Fn(&str) -> Option<T>) -> Result<T, StoreError> {
        let position = self.cursor.as_deref().map_or(Some(start), parse);
        position.ok_or_else(|| StoreError::Invalid("the cursor is not one that a page gave".into()))
    }
}

impl<T> Page<T> {
    /// From up to one more item than the page holds.
    pub fn of(mut items: Vec<T>, size: u32, cursor: impl Fn(&T) -> String) -> Self {
        let more = items.len() > size as usize;
        items.truncate(size as usize);
        Self { next: items.last().filter(|_| more).map(cursor), items }
    }
}

impl Correlator {
    /// By priority, then the most recently active. A page costs the same however deep it is.
    pub fn queue(&self, query: &QueueQuery) -> Result<Page<QueueItem>, StoreError> {
        let (priority, updated, id) = query.position((u8::MAX, 0_i64, String::new()), |cursor| {
            let mut parts = cursor.splitn(3, '_');
            Some((parts.next()?.parse().ok()?, parts.next()?.parse().ok()?, parts.next()?.to_owned()))
        })?;
        let select = "SELECT body FROM campaigns WHERE state = ? AND (priority, updated, id) < (?, ?, ?)
                      ORDER BY priority DESC, updated DESC, id DESC LIMIT ?";
        let size = query.page_size()?;
        let campaigns = self.select(select, params![name_of(query.state), priority, updated, id, size + 1])?;
        let items = campaigns.iter().map(|campaign| self.item(campaign)).collect();
        Ok(Page::of(items, size, |item| format!("{}_{}_{}", item.priority, item.updated.0, item.id)))
    }

    pub fn counts(&self) -> Result<BTreeMap<State, u64>, StoreError> {
        let states = [State::Open, State::Review, State::Confirmed, State::Dismissed, State::Suppressed];
        let count = |state| self.number("SELECT count(*) FROM campaigns WHERE state = ?", [name_of(state)]);
        states.into_iter().map(|state| Ok((state, count(state)?.unsigned_abs()))).collect()
    }

    pub fn campaign(&self, id: &str) -> Result<CampaignDetail, StoreError> {
        let campaign = self.find(id)?;
        let alert = self.alert(&campaign);
        Ok(CampaignDetail {
            state: campaign.state(),
            priority: priority(&alert),
            raised: campaign.raised,
            suppressed_until: campaign.suppressed_until,
            requests: self.requests_of(&campaign.id)?,
            audit: self.audit_of(&campaign.id)?,
            alert,
        })
    }

    pub fn host(&self, host: Host) -> Result<HostRecord, StoreError> {
        let query = "SELECT body FROM campaigns WHERE id IN (
                         SELECT campaign FROM findings WHERE host = ?1 UNION SELECT campaign FROM links WHERE key = ?1)
                     ORDER BY +updated DESC LIMIT 50";
        Ok(HostRecord {
            asset: self.assets.describe(host),
            campaigns: self.select(query, [host.to_string()])?.iter().map(|campaign| self.item(campaign)).collect(),
            users: self.users_of(host, Time(i64::MIN))?,
            signals: self.signals_of(host, Time(i64::MIN), Time(i64::MAX))?,
        })
    }

    fn item(&self, campaign: &Campaign) -> QueueItem {
        let alert = self.alert(campaign);
        let (priority, state, raised) = (priority(&alert), campaign.state(), campaign.raised);
        let Alert { id, tenant, severity, score, time: updated, assets, stages, actors, summary, .. } = alert;
        QueueItem { id, tenant, state, priority, severity, score, raised, updated, assets, stages, actors, summary }
    }
}
