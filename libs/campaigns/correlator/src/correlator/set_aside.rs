//! Messages that fail by themselves. They wait in the outbox, out of the way of the others, and are tried again.

use std::collections::BTreeMap;

use rusqlite::params;
use spoor_api::SetAsideMessage;
use spoor_records::Time;

use super::{
    Correlator,
    outbox::{FINDINGS, OutboxRow, SOAR},
};
use crate::StoreError;

/// The longest that a row waits for its next try.
pub const MAX_SET_ASIDE_SECONDS: i64 = 3600;
/// A `not_before` that has always passed, and still marks a row as set aside.
const DUE_AT_ONCE: Time = Time(1);
const MAX_LISTED: u32 = 100;
const MAX_LISTED_CHARACTERS: u32 = 100_000;

impl Correlator {
    /// Lets later rows go ahead of one that its destination refuses. It is offered again after the pause.
    pub fn set_aside(&mut self, row: &OutboxRow, seconds: i64) -> Result<(), StoreError> {
        let Some(number) = row.number else {
            self.unrecorded.rows.retain(|other| other.destination != row.destination || other.id != row.id);
            return Ok(());
        };
        let not_before = self.now.plus_seconds(seconds.min(MAX_SET_ASIDE_SECONDS));
        self.database.execute("UPDATE outbox SET not_before = ? WHERE number = ?", [not_before.0, number])?;
        Ok(())
    }

    /// Keeps the text of a finding that cannot be read or applied. If this fails too, the fault is the database's.
    pub fn set_finding_aside(&mut self, text: &str) -> Result<(), StoreError> {
        let insert = "INSERT INTO outbox (destination, id, not_before, body) SELECT ?1, ?2, ?3, ?4
                      WHERE NOT EXISTS (SELECT 1 FROM outbox WHERE destination = ?1 AND id = ?2)";
        self.database.execute(insert, params![FINDINGS, crate::content_id(text), DUE_AT_ONCE.0, text])?;
        Ok(())
    }

    /// For a start, since an upgrade or new settings may have removed the cause.
    pub(super) fn make_set_aside_due(&self) -> Result<(), StoreError> {
        self.database.execute("UPDATE outbox SET not_before = ?1 WHERE not_before > ?1", [DUE_AT_ONCE.0])?;
        Ok(())
    }

    /// How many rows are set aside, for each destination that has any.
    pub fn set_aside_counts(&self) -> Result<BTreeMap<String, u64>, StoreError> {
        let query = "SELECT json_array(destination, count(*)) FROM outbox WHERE not_before > 0 GROUP BY destination";
        Ok(self.database.select(query, [])?.into_iter().collect())
    }

    /// The oldest of them.
    pub fn set_aside_messages(&self) -> Result<Vec<SetAsideMessage>, StoreError> {
        let query =
            "SELECT json_object('number', number, 'destination', destination, 'id', id, 'text', substr(body, 1, ?))
                     FROM outbox WHERE not_before > 0 ORDER BY number LIMIT ?";
        self.database.select(query, [MAX_LISTED_CHARACTERS, MAX_LISTED])
    }

    /// Gives up on one.
    pub fn discard_set_aside(&mut self, number: i64, actor: &str) -> Result<(), StoreError> {
        self.transact(|| {
            let delete = "DELETE FROM outbox WHERE number = ? AND not_before > 0 RETURNING json_array(destination, id)";
            let discarded: Option<(String, String)> = self.database.select(delete, [number])?.pop();
            let (destination, id) = discarded.ok_or_else(|| StoreError::Unknown(number.to_string()))?;
            if destination == SOAR {
                self.recall_discarded(&id, actor)?;
            }
            self.audit(actor, "outputs", format!("discarded the message {id} for {destination}"))
        })
    }
}
