//! What is still to be sent. A row is written in the transaction that causes it, and deleted once it has arrived.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use spoor_alerts::Alert;
use spoor_findings::Verdict;
use spoor_records::Lease;

use super::Correlator;
use crate::{StoreError, content_id};

// The destinations other than outputs. No output's name can hold a slash.
pub const GRAPH: &str = "/graph";
pub const SOAR: &str = "/soar";
pub const STDOUT: &str = "/stdout";
pub const ATTRIBUTION: &str = "/attribution";
pub const VIRUSTOTAL: &str = "/virustotal";
/// Findings that could not be correlated, and are tried again.
pub const FINDINGS: &str = "/findings";

/// Selects an [`OutboxRow`].
pub(super) const ROW_AS_JSON: &str = "json_object('number', number, 'destination', destination, 'id', id,
    'body', CAST(body AS TEXT), 'is_set_aside', json(iif(not_before > 0, 'true', 'false')))";

pub fn carries_alerts(destination: &str) -> bool {
    destination == STDOUT || !destination.starts_with('/')
}

/// What the graph must hear.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Notice {
    Verdict(Verdict),
    Lease(Lease),
}

#[derive(Clone, Deserialize)]
pub struct OutboxRow {
    /// `None` for the alert of a rehearsal, which is not stored.
    pub(super) number: Option<i64>,
    pub(super) destination: String,
    /// The same on every attempt, so that a receiver can drop repeats.
    pub id: String,
    /// JSON: an alert, a containment request, a notice, a sighting of files or a finding, depending on the destination.
    pub body: String,
    pub is_set_aside: bool,
}

impl Correlator {
    /// How many rows wait for each destination that has any.
    pub fn outbox_counts(&self) -> Result<BTreeMap<String, u64>, StoreError> {
        let query = "SELECT json_array(destination, count(*)) FROM outbox GROUP BY destination";
        Ok(self.database.select(query, [])?.into_iter().collect())
    }

    pub(super) fn enqueue(&self, destination: &str, id: &str, body: &impl Serialize) -> Result<(), StoreError> {
        let insert = "INSERT INTO outbox (destination, id, body) VALUES (?, ?, ?)";
        self.database.execute(insert, [destination, id, &serde_json::to_string(body)?])?;
        Ok(())
    }

    pub(super) fn enqueue_alert(&self, alert: &Alert) -> Result<(), StoreError> {
        let id = alert.message_id();
        for output in &self.settings.outputs {
            if output.min_severity.is_none_or(|least| alert.reaches(least)) {
                self.enqueue(&output.name, &id, alert)?;
            }
        }
        if self.prints_alerts {
            self.enqueue(STDOUT, &id, alert)?;
        }
        Ok(())
    }

    pub(super) fn enqueue_notice(&self, notice: &Notice) -> Result<(), StoreError> {
        self.enqueue(GRAPH, &self.unique_id()?, notice)
    }

    pub(super) fn verdict_is_waiting(&self) -> Result<bool, StoreError> {
        let query = "SELECT EXISTS (SELECT 1 FROM outbox WHERE destination = ? AND not_before = 0
                     AND iif(json_valid(body), body -> 'Verdict', NULL) IS NOT NULL)";
        Ok(self.database.number(query, [GRAPH])? == 1)
    }

    pub(super) fn clear_outbox(&self, destination: &str) -> Result<(), StoreError> {
        self.database.execute("DELETE FROM outbox WHERE destination = ?", [destination])?;
        Ok(())
    }

    /// Differs even for rows with the same content, so that JetStream does not drop the later one as a repeat.
    pub(super) fn unique_id(&self) -> Result<String, StoreError> {
        let query = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'outbox'";
        let last_number = self.database.number(query, [])?;
        Ok(content_id(format!("{} {last_number}", self.now)))
    }
}
