//! Keeps the database bounded.

use rusqlite::params;
use spoor_types::Time;

use crate::{Correlator, StoreError};

const MAX_WAITING: u64 = 100_000;
/// Of each of these tables, the newest rows are kept.
const MAX_ROWS: [(&str, i64); 4] =
    [("signals", 500_000), ("logons", 500_000), ("machines", 500_000), ("audit", 1_000_000)];

impl Correlator {
    /// Returns how many undelivered messages it had to drop.
    pub fn prune(&mut self) -> Result<usize, StoreError> {
        // By event time, so that the campaigns of an old log are not gone before anyone has seen them.
        let latest = Time(self.number("SELECT coalesce(max(time), 0) FROM findings", [])?).min(self.now);
        let horizon = latest.plus_seconds(-i64::from(self.settings.retention_days) * 86_400).0;
        self.transact(|| {
            for table in ["findings", "links", "requests"] {
                let delete = format!("DELETE FROM {table} WHERE campaign IN (SELECT id FROM campaigns WHERE updated < ?)");
                self.execute(&delete, [horizon])?;
            }
            for (table, time) in [("campaigns", "updated"), ("signals", "time"), ("logons", "time")] {
                self.execute(&format!("DELETE FROM {table} WHERE {time} < ?"), [horizon])?;
            }
            for (table, rows) in MAX_ROWS {
                let last = format!("SELECT rowid FROM {table} ORDER BY rowid DESC LIMIT 1 OFFSET ?");
                self.execute(&format!("DELETE FROM {table} WHERE rowid <= ({last})"), [rows])?;
            }
            let mut dropped = 0;
            for (destination, waiting) in self.waiting()? {
                let oldest = "DELETE FROM outbox WHERE number IN (SELECT number FROM outbox WHERE destination = ? ORDER BY number LIMIT ?)";
                dropped += self.execute(oldest, params![destination, waiting.saturating_sub(MAX_WAITING) as i64])?;
            }
            Ok(dropped)
        })
    }
}
