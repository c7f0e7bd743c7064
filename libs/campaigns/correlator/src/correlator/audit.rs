//! Who did what. Entries are written in the transaction of the act.

use rusqlite::params;
use spoor_api::{AuditEntry, Page, PageQuery};

use super::Correlator;
use crate::{StoreError, paging};

const SELECT: &str = "SELECT json_set(body, '$.number', number) FROM audit";

impl Correlator {
    /// Newest first.
    pub fn audit_trail(&self, query: &PageQuery) -> Result<Page<AuditEntry>, StoreError> {
        let before = paging::cursor(query)?.unwrap_or(i64::MAX);
        let size = paging::size(query)?;
        let select = format!("{SELECT} WHERE number < ? ORDER BY number DESC LIMIT ?");
        let entries: Vec<AuditEntry> = self.database.select(&select, params![before, size + 1])?;
        Ok(paging::page(entries, size, |entry| entry.number.to_string()))
    }

    pub(super) fn audit_trail_of(&self, subject: &str) -> Result<Vec<AuditEntry>, StoreError> {
        self.database.select(&format!("{SELECT} WHERE subject = ? ORDER BY number DESC LIMIT 200"), [subject])
    }

    pub(super) fn audit(&self, actor: &str, subject: &str, act: String) -> Result<(), StoreError> {
        tracing::info!(actor, subject, act, "audit");
        let entry = AuditEntry { number: 0, time: self.now, actor: actor.to_owned(), subject: subject.to_owned(), act };
        let body = serde_json::to_string(&entry)?;
        self.database.execute("INSERT INTO audit (subject, body) VALUES (?, ?)", [subject, &body])?;
        Ok(())
    }
}
