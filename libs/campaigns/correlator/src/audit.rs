//! Who did what. Entries are written in the transaction of the act.

use rusqlite::params;
use serde::{Deserialize, Serialize};
use spoor_records::Time;

use crate::{Correlator, StoreError};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AuditEntry {
    #[serde(default)]
    pub number: i64,
    pub time: Time,
    pub actor: String,
    /// A campaign's id, `assets`, `suppressions` or `outputs`.
    pub subject: String,
    pub act: String,
}

impl Correlator {
    pub fn audit(&self, actor: &str, subject: &str, act: String) -> Result<(), StoreError> {
        tracing::info!(actor, subject, act, "audit");
        let entry = AuditEntry { number: 0, time: self.now, actor: actor.to_owned(), subject: subject.to_owned(), act };
        self.execute("INSERT INTO audit (subject, body) VALUES (?, ?)", [subject, &serde_json::to_string(&entry)?])
            .map(drop)
    }

    /// Newest first.
    pub fn audit_trail(&self, before: i64, limit: u32) -> Result<Vec<AuditEntry>, StoreError> {
        let query =
            "SELECT json_set(body, '$.number', number) FROM audit WHERE number < ? ORDER BY number DESC LIMIT ?";
        self.select(query, params![before, limit])
    }

    pub fn audit_of(&self, subject: &str) -> Result<Vec<AuditEntry>, StoreError> {
        let query =
            "SELECT json_set(body, '$.number', number) FROM audit WHERE subject = ? ORDER BY number DESC LIMIT 200";
        self.select(query, [subject])
    }
}
