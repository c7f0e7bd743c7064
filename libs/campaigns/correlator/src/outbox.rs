//! What is still to be sent. A row is written in the transaction that causes it, and deleted once it has arrived.

use std::collections::BTreeMap;

use rusqlite::{OptionalExtension, params};
use serde::{Deserialize, Serialize};
use spoor_alerts::Alert;
use spoor_findings::{Stage, Verdict};
use spoor_records::Lease;
use spoor_settings::Severity;

use crate::{Correlator, StoreError, store::content_id};

/// No output's name can hold a slash.
pub const GRAPH: &str = "/graph";
pub const SOAR: &str = "/soar";
pub const STDOUT: &str = "/stdout";
pub const ATTRIBUTION: &str = "/attribution";
pub const VIRUSTOTAL: &str = "/virustotal";

/// What the graph must hear.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Notice {
    Verdict(Verdict),
    Lease(Lease),
}

pub struct Parcel {
    pub number: i64,
    pub id: String,
    /// JSON: an alert, a containment request, a notice or an event with files, depending on the destination.
    pub body: String,
}

impl Correlator {
    pub fn enqueue(&self, destination: &str, id: &str, body: &impl Serialize) -> Result<(), StoreError> {
        let insert = "INSERT INTO outbox (destination, id, body) VALUES (?, ?, ?)";
        self.execute(insert, [destination, id, &serde_json::to_string(body)?]).map(drop)
    }

    pub fn queue_alert(&self, alert: &Alert) -> Result<(), StoreError> {
        let outputs = self.settings.outputs.iter().filter(|output| output.min_severity <= Some(alert.severity));
        let mut names = outputs.map(|output| output.name.as_str()).chain(self.prints.then_some(STDOUT));
        names.try_for_each(|name| self.enqueue(name, &alert.message_id(), alert))
    }

    /// From now on, alerts are kept until [`Self::mark_all_printed`]. Returns those of a run that never came that far.
    pub fn start_printing(&mut self) -> Result<Vec<Alert>, StoreError> {
        self.prints = true;
        self.select("SELECT body FROM outbox WHERE destination = ? ORDER BY number", [STDOUT])
    }

    pub fn mark_all_printed(&mut self) -> Result<(), StoreError> {
        self.execute("DELETE FROM outbox WHERE destination = ?", [STDOUT]).map(drop)
    }

    pub fn tell_graph(&self, notice: &Notice) -> Result<(), StoreError> {
        self.enqueue(GRAPH, &self.unique_id()?, notice)
    }

    pub(crate) fn verdict_is_waiting(&self) -> Result<bool, StoreError> {
        let query = "SELECT EXISTS (SELECT 1 FROM outbox WHERE destination = ? AND body -> 'Verdict' IS NOT NULL)";
        Ok(self.number(query, [GRAPH])? == 1)
    }

    /// Queues a made-up alert for one output or for all, whatever their least severity. Returns its message id.
    pub fn send_test_alert(&mut self, output: Option<&str>, actor: &str) -> Result<String, StoreError> {
        let names = self.settings.outputs.iter().map(|output| output.name.as_str());
        let names: Vec<&str> = names.filter(|name| output.is_none_or(|wanted| wanted == *name)).collect();
        if names.is_empty() {
            return Err(StoreError::Invalid("no such output is configured".into()));
        }
        let alert = Alert {
            id: format!("test-{}", self.unique_id()?),
            time: self.now,
            hosts: vec![[192, 0, 2, 1].into()],
            score: 0.0,
            severity: Severity::Medium,
            stages: vec![Stage::CommandAndControl],
            techniques: vec!["T1071".into()],
            summary: "This is a test alert from Spoor. Nothing was detected.".into(),
            evidence: Vec::new(),
            actions: Vec::new(),
            tenant: self.tenant.clone(),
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
            names.iter().try_for_each(|name| self.enqueue(name, &alert.message_id(), &alert))
        })?;
        Ok(alert.message_id())
    }

    /// The oldest that is not set aside.
    pub fn next_parcel(&self, destination: &str) -> Result<Option<Parcel>, StoreError> {
        let query =
            "SELECT number, id, body FROM outbox WHERE destination = ? AND not_before <= ? ORDER BY number LIMIT 1";
        let parcel = |row: &rusqlite::Row| Ok(Parcel { number: row.get(0)?, id: row.get(1)?, body: row.get(2)? });
        Ok(self.database.prepare_cached(query)?.query_row(params![destination, self.now.0], parcel).optional()?)
    }

    pub fn mark_delivered(&mut self, destination: &str, parcel: &Parcel) -> Result<(), StoreError> {
        self.transact(|| {
            self.execute("DELETE FROM outbox WHERE number = ?", [parcel.number])?;
            if destination == SOAR { self.mark_request_sent(&serde_json::from_str(&parcel.body)?) } else { Ok(()) }
        })
    }

    /// For a caller that gives leases to the graph itself.
    pub fn forget_leases_for_graph(&mut self) -> Result<(), StoreError> {
        self.execute("DELETE FROM outbox WHERE destination = ? AND body ->> 'Lease' IS NOT NULL", [GRAPH]).map(drop)
    }

    /// Lets later parcels go ahead of one that its destination refuses. It is offered again in an hour.
    pub fn set_aside(&mut self, parcel: &Parcel) -> Result<(), StoreError> {
        self.execute(
            "UPDATE outbox SET not_before = ? WHERE number = ?",
            [self.now.plus_seconds(3600).0, parcel.number],
        )
        .map(drop)
    }

    pub fn waiting(&self) -> Result<BTreeMap<String, u64>, StoreError> {
        let counts = self.select("SELECT json_array(destination, count(*)) FROM outbox GROUP BY destination", [])?;
        Ok(counts.into_iter().collect())
    }

    /// Differs for each parcel, even one with the same content as an earlier one.
    fn unique_id(&self) -> Result<String, StoreError> {
        let last = self.number("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'outbox'", [])?;
        Ok(content_id(format!("{} {last}", self.now)))
    }
}
