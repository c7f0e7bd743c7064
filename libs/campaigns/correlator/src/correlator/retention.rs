//! Keeps the database bounded.

use std::collections::BTreeSet;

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

/// The start of each day on which the database was pruned, and so on which Spoor ran.
const DAYS_RUN_NOTE: &str = "days run";
/// More than the longest retention.
const MAX_DAYS_RUN: usize = 4000;
/// A stretch with no finding and no run counts for this long at most, since it may be a jump of the clock.
const LONGEST_GAP_SECONDS: i64 = 3 * DAY_SECONDS;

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
        self.note_day_run()?;
        Ok(dropped)
    }

    pub fn bytes_in_use(&self) -> Result<u64, StoreError> {
        let query = "SELECT (page_count - freelist_count) * page_size
                     FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        Ok(self.database.number(query, [])?.unsigned_abs())
    }

    fn days_run(&self) -> Result<BTreeSet<Time>, StoreError> {
        Ok(self.database.note(DAYS_RUN_NOTE)?.unwrap_or_default())
    }

    fn note_day_run(&self) -> Result<(), StoreError> {
        let mut days_run = self.days_run()?;
        let today = Time(self.now.0 - self.now.0.rem_euclid(DAY_SECONDS * Time::MICROS_PER_SECOND));
        if !days_run.insert(today) {
            return Ok(());
        }
        if days_run.len() > MAX_DAYS_RUN {
            days_run.pop_first();
        }
        self.database.set_note(DAYS_RUN_NOTE, &days_run)
    }

    fn last_finding_by(&self, time: Time) -> Result<Option<Time>, StoreError> {
        let query = "SELECT coalesce(max(time), ?2) FROM findings WHERE time <= ?1";
        let found = self.database.number(query, [time.0, i64::MIN])?;
        Ok((found != i64::MIN).then_some(Time(found)))
    }

    /// The time since which so many days have been observed, or `None` if fewer have been.
    ///
    /// It counts back from the latest finding, so that the campaigns of an old log are not gone before anyone has seen
    /// them. Each step goes to a finding or a run that is at least a day earlier.
    fn horizon(&self, days: u32) -> Result<Option<Time>, StoreError> {
        let days_run = self.days_run()?;
        let Some(mut reached) = self.last_finding_by(self.now)? else { return Ok(None) };
        let mut micros_left = i64::from(days) * DAY_SECONDS * Time::MICROS_PER_SECOND;
        loop {
            let day_before = reached.plus_seconds(-DAY_SECONDS);
            let last_run = days_run.range(..=day_before).next_back().copied();
            let Some(earlier) = self.last_finding_by(day_before)?.max(last_run) else { return Ok(None) };
            let counted = reached.0.saturating_sub(earlier.0).min(LONGEST_GAP_SECONDS * Time::MICROS_PER_SECOND);
            if counted >= micros_left {
                return Ok(Some(Time(reached.0 - micros_left)));
            }
            micros_left -= counted;
            reached = earlier;
        }
    }

    fn delete_before(&self, horizon: Time, days: u32) -> Result<(), StoreError> {
        for table in ["findings", "links", "requests"] {
            let expired = "SELECT id FROM campaigns WHERE updated < ?";
            self.database.execute(&format!("DELETE FROM {table} WHERE campaign IN ({expired})"), [horizon.0])?;
        }
        let campaigns = self.database.execute("DELETE FROM campaigns WHERE updated < ?", [horizon.0])?;
        let signals = self.database.execute("DELETE FROM signals WHERE time < ?", [horizon.0])?;
        let logons = self.database.execute("DELETE FROM logons WHERE time < ?", [horizon.0])?;
        // A campaign may never end. It keeps the latest finding on each victim, so that it can be rebuilt.
        let findings = self.database.execute(
            "DELETE FROM findings WHERE time < ? AND EXISTS (
                 SELECT 1 FROM findings AS later
                 WHERE later.host = findings.host AND later.campaign = findings.campaign AND later.time > findings.time)",
            [horizon.0],
        )?;
        if campaigns + signals + logons + findings > 0 {
            tracing::info!(campaigns, signals, logons, findings, days, %horizon, "deleted what is past its retention");
        }
        // `spoor detect` has no log.
        if campaigns > 0 {
            let act = format!("deleted {campaigns} campaigns that were last active before {}", horizon.whole_seconds());
            self.audit("retention", "campaigns", act)?;
        }
        Ok(())
    }

    fn delete_older_than(&self, days: u32) -> Result<usize, StoreError> {
        let horizon = self.horizon(days)?;
        self.transact(|| {
            if let Some(horizon) = horizon {
                self.delete_before(horizon, days)?;
            }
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
