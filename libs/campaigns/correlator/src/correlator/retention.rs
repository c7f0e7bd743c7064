//! Keeps the database bounded.

use rusqlite::params;
use spoor_records::Time;

use super::Correlator;
use crate::{
    StoreError,
    policy::{DAY_SECONDS, OPEN_SECONDS},
};

/// For each destination in the outbox.
const MAX_WAITING: u64 = 100_000;
/// Of each of these tables, the newest rows are kept.
const MAX_ROWS: [(&str, i64); 5] =
    [("signals", 500_000), ("logons", 500_000), ("machines", 500_000), ("leases", 1_000_000), ("audit", 1_000_000)];

/// Retention never shortens so far that it takes an open campaign.
const LEAST_DAYS: u32 = (OPEN_SECONDS / DAY_SECONDS) as u32 + 1;

const CLOCK_NOTE: &str = "retention clock";
const JUMP_DOUBTED_SECONDS: i64 = 2 * DAY_SECONDS;

impl Correlator {
    /// Deletes what is past its retention, and shortens that while the database takes over half of its volume, whose
    /// other half is for a backup's copy. Returns how many undelivered messages it had to drop.
    pub fn prune(&mut self) -> Result<usize, StoreError> {
        self.prune_to(self.database.volume_bytes().map_or(u64::MAX, |bytes| bytes / 2))
    }

    pub fn prune_to(&mut self, most_bytes: u64) -> Result<usize, StoreError> {
        let mut days = self.settings.retention_days;
        let dropped = self.delete_older_than(days)?;
        while days > LEAST_DAYS && self.bytes_in_use()? > most_bytes {
            days = (days * 7 / 8).max(LEAST_DAYS);
            self.delete_older_than(days)?;
        }
        if days < self.settings.retention_days {
            tracing::warn!(days, "the database fills half of its volume, so campaigns are kept for fewer days");
        }
        metrics::gauge!("spoor_correlation_retention_days").set(days);
        Ok(dropped)
    }

    pub fn bytes_in_use(&self) -> Result<u64, StoreError> {
        let query = "SELECT (page_count - freelist_count) * page_size
                     FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        Ok(self.database.number(query, [])?.unsigned_abs())
    }

    /// Event time, so that the campaigns of an old log are not gone before anyone has seen them.
    ///
    /// A wrong clock can date a finding a year ahead. So a long jump is believed only once findings have gone on from it.
    fn retention_clock(&self) -> Result<Time, StoreError> {
        let query = "SELECT coalesce(max(time), 0) FROM findings WHERE time <= ?";
        let latest = Time(self.database.number(query, [self.now.0])?);
        let (believed, jumped_to): (Time, Option<Time>) = self.database.note(CLOCK_NOTE)?.unwrap_or((latest, None));
        let jumped_to = jumped_to.unwrap_or(latest).min(latest);
        let is_jump = believed > Time(0) && latest > believed.plus_seconds(OPEN_SECONDS);
        let is_in_doubt = is_jump && latest < jumped_to.plus_seconds(JUMP_DOUBTED_SECONDS);
        let clock = if is_in_doubt { (believed, Some(jumped_to)) } else { (latest, None) };
        self.database.set_note(CLOCK_NOTE, &clock)?;
        Ok(clock.0)
    }

    fn delete_older_than(&self, days: u32) -> Result<usize, StoreError> {
        let horizon = self.retention_clock()?.plus_seconds(-i64::from(days) * DAY_SECONDS).0;
        self.transact(|| {
            for table in ["findings", "links", "requests"] {
                let expired = "SELECT id FROM campaigns WHERE updated < ?";
                self.database.execute(&format!("DELETE FROM {table} WHERE campaign IN ({expired})"), [horizon])?;
            }
            for (table, time) in [("campaigns", "updated"), ("signals", "time"), ("logons", "time")] {
                self.database.execute(&format!("DELETE FROM {table} WHERE {time} < ?"), [horizon])?;
            }
            // A campaign may never end. It keeps the latest finding on each victim, so that it can be rebuilt.
            self.database.execute(
                "DELETE FROM findings WHERE time < ? AND EXISTS (
                     SELECT 1 FROM findings AS later
                     WHERE later.host = findings.host AND later.campaign = findings.campaign AND later.time > findings.time)",
                [horizon],
            )?;
            for (table, rows) in MAX_ROWS {
                let last = format!("SELECT rowid FROM {table} ORDER BY rowid DESC LIMIT 1 OFFSET ?");
                self.database.execute(&format!("DELETE FROM {table} WHERE rowid <= ({last})"), [rows])?;
            }
            let mut dropped = 0;
            for (destination, waiting) in self.outbox_counts()? {
                let oldest = "DELETE FROM outbox WHERE number IN (
                                  SELECT number FROM outbox WHERE destination = ? ORDER BY number LIMIT ?)";
                let excess = waiting.saturating_sub(MAX_WAITING) as i64;
                dropped += self.database.execute(oldest, params![destination, excess])?;
            }
            Ok(dropped)
        })
    }
}
