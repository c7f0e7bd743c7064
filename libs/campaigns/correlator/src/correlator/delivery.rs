//! The outbox as those who empty it see it, and the alert that tests an output.

use std::collections::BTreeSet;

use rusqlite::params;
use spoor_alerts::Alert;
use spoor_findings::Stage;
use spoor_records::Time;
use spoor_settings::Severity;

use super::{
    Correlator,
    outbox::{GRAPH, OutboxRow, ROW_AS_JSON, SOAR, STDOUT, carries_alerts},
    set_aside::MAX_SET_ASIDE_SECONDS,
};
use crate::StoreError;

const UNDELIVERED: &str = "destination = ? AND id NOT IN (SELECT value FROM json_each(?))";

impl Correlator {
    pub fn next_outbox_row(&self, destination: &str, now: Time) -> Result<Option<OutboxRow>, StoreError> {
        Ok(self.next_outbox_rows(destination, now, 1)?.pop())
    }

    /// The oldest that are not set aside. If there is none, one that is due for another try at this time.
    pub fn next_outbox_rows(&self, destination: &str, now: Time, most: u32) -> Result<Vec<OutboxRow>, StoreError> {
        let rows = self.waiting_rows(destination, 0, most)?;
        if !rows.is_empty() {
            return Ok(rows);
        }
        // Requests take turns, so that a few that hang cannot keep the rest from being tried again.
        let order = if destination == SOAR { "not_before, number" } else { "number" };
        // A time that is further off than the longest pause was written while the clock was wrong.
        let query = format!(
            "SELECT {ROW_AS_JSON} FROM outbox WHERE {UNDELIVERED} AND not_before > 0 AND not_before NOT BETWEEN ? AND ?
             ORDER BY {order} LIMIT 1"
        );
        let latest = now.plus_seconds(MAX_SET_ASIDE_SECONDS);
        self.database.select(&query, params![destination, self.delivered_ids(destination)?, now.0 + 1, latest.0])
    }

    /// Of those that are not set aside, in order.
    pub fn waiting_rows(&self, destination: &str, offset: u32, most: u32) -> Result<Vec<OutboxRow>, StoreError> {
        let query = format!(
            "SELECT {ROW_AS_JSON} FROM outbox WHERE number IN (
                 SELECT number FROM outbox WHERE {UNDELIVERED} AND not_before = 0 ORDER BY number LIMIT ? OFFSET ?)
             ORDER BY number"
        );
        let rows =
            self.database.select(&query, params![destination, self.delivered_ids(destination)?, most, offset])?;
        if !rows.is_empty() {
            return Ok(rows);
        }
        let is_waiting = |row: &&OutboxRow| row.destination == destination && !self.unrecorded.is_delivered(row);
        Ok(self.unrecorded.rows.iter().filter(is_waiting).skip(offset as usize).take(most as usize).cloned().collect())
    }

    /// An alert's delivery is noted in memory if the database cannot take it, so that the next alert need not wait.
    pub fn mark_delivered(&mut self, row: &OutboxRow) -> Result<(), StoreError> {
        if let Some(number) = row.number {
            let recorded = self.transact(|| {
                self.database.execute("DELETE FROM outbox WHERE number = ?", [number])?;
                if row.destination == SOAR {
                    self.mark_request_sent(&serde_json::from_str(&row.body)?)?;
                }
                Ok(())
            });
            if recorded.is_ok() || !carries_alerts(&row.destination) {
                return recorded;
            }
        }
        self.unrecorded.delivered.entry(row.destination.clone()).or_default().insert(row.id.clone());
        Ok(())
    }

    /// As a JSON array, for [`UNDELIVERED`].
    fn delivered_ids(&self, destination: &str) -> Result<String, StoreError> {
        Ok(serde_json::to_string(self.unrecorded.delivered.get(destination).unwrap_or(&BTreeSet::new()))?)
    }

    /// From now on, alerts are kept until [`Self::mark_all_printed`]. Returns those of a run that never came that far.
    pub fn start_printing(&mut self) -> Result<Vec<Alert>, StoreError> {
        self.prints_alerts = true;
        self.database.select("SELECT body FROM outbox WHERE destination = ? ORDER BY number", [STDOUT])
    }

    pub fn mark_all_printed(&mut self) -> Result<(), StoreError> {
        self.clear_outbox(STDOUT)
    }

    /// For a caller that gives leases to the graph itself.
    pub fn forget_leases_for_graph(&mut self) -> Result<(), StoreError> {
        self.database.execute("DELETE FROM outbox WHERE destination = ? AND body ->> 'Lease' IS NOT NULL", [GRAPH])?;
        Ok(())
    }

    /// Queues a made-up alert for one output or for all, whatever their least severity. Returns its message id.
    pub fn send_test_alert(&mut self, output: Option<&str>, actor: &str) -> Result<String, StoreError> {
        let mut names: Vec<&str> = self.settings.outputs.iter().map(|output| output.name.as_str()).collect();
        if let Some(wanted) = output {
            names.retain(|name| *name == wanted);
        }
        if names.is_empty() {
            return Err(StoreError::Invalid("no such output is configured".into()));
        }
        let id = self.tenant.scoped(&format!("test-{}", self.unique_id()?));
        let alert = Alert {
            message_id: self.tenant.message_id(&id, 1),
            id,
            time: self.now,
            hosts: vec![[192, 0, 2, 1].into()],
            score: 0.0,
            severity: Severity::Medium,
            stages: vec![Stage::CommandAndControl],
            techniques: vec!["T1071".into()],
            summary: "This is a test alert from Spoor. Nothing was detected.".into(),
            evidence: Vec::new(),
            actions: Vec::new(),
            tenant: self.tenant.name.clone(),
            namespace: self.tenant.namespace.clone(),
            merged: Vec::new(),
            revision: 1,
            assets: Vec::new(),
            users: Vec::new(),
            actors: Vec::new(),
            signals: Vec::new(),
            malware: Vec::new(),
            news: None,
            totals: None,
            partial: false,
            abridged: false,
            removed: Vec::new(),
            split_from: None,
            withdrawn: None,
            peak_severity: None,
        };
        self.transact(|| {
            self.audit(actor, "outputs", format!("sent a test alert to {}", names.join(", ")))?;
            for name in &names {
                self.enqueue(name, &alert.message_id(), &alert)?;
            }
            Ok(alert.message_id())
        })
    }
}
