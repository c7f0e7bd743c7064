//! The outbox as those who empty it see it, and the alert that tests an output.

use rusqlite::params;
use spoor_alerts::Alert;
use spoor_findings::Stage;
use spoor_records::Time;
use spoor_settings::Severity;

use super::{
    Correlator,
    outbox::{GRAPH, OutboxRow, SOAR, STDOUT},
};
use crate::StoreError;

const SET_ASIDE_SECONDS: i64 = 3600;

impl Correlator {
    /// The oldest that is not set aside at this time.
    pub fn next_outbox_row(&self, destination: &str, now: Time) -> Result<Option<OutboxRow>, StoreError> {
        let query = "SELECT json_object('number', number, 'destination', destination, 'id', id, 'body', body)
                     FROM outbox WHERE destination = ? AND not_before <= ? ORDER BY number LIMIT 1";
        Ok(self.database.select(query, params![destination, now.0])?.pop())
    }

    pub fn mark_delivered(&mut self, row: &OutboxRow) -> Result<(), StoreError> {
        self.transact(|| {
            self.database.execute("DELETE FROM outbox WHERE number = ?", [row.number])?;
            if row.destination == SOAR {
                self.mark_request_sent(&serde_json::from_str(&row.body)?)?;
            }
            Ok(())
        })
    }

    /// Lets later rows go ahead of one that its destination refuses. It is offered again in an hour.
    pub fn set_aside(&mut self, row: &OutboxRow) -> Result<(), StoreError> {
        let not_before = self.now.plus_seconds(SET_ASIDE_SECONDS);
        self.database.execute("UPDATE outbox SET not_before = ? WHERE number = ?", [not_before.0, row.number])?;
        Ok(())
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
