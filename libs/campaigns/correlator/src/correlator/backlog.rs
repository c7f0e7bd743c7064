//! Changes that wait to be saved, and the schedule that says when they are.
//!
//! Saving a campaign costs as much as the campaign is large. So a worm's new victims, and new figures for any evidence,
//! are only noted here, and saved together. Whoever reads a campaign meanwhile gets it with its backlog applied.

use rusqlite::{Params, params};
use spoor_records::Time;

use super::Correlator;
use crate::{StoreError, campaign::Campaign, change::Change, policy::Wait};

impl Correlator {
    /// Runs a query for campaigns' bodies, and gives each as it stands now.
    pub(super) fn load(&self, query: &str, parameters: impl Params) -> Result<Vec<Campaign>, StoreError> {
        let mut campaigns: Vec<Campaign> = self.database.select(query, parameters)?;
        for campaign in &mut campaigns {
            self.catch_up(campaign)?;
        }
        Ok(campaigns)
    }

    pub(super) fn catch_up(&self, campaign: &mut Campaign) -> Result<(), StoreError> {
        if self.apply_backlog(campaign)? {
            self.refresh_traffic(campaign)?;
        }
        Ok(())
    }

    /// Returns whether there was anything that this copy had not taken yet.
    pub(super) fn apply_backlog(&self, campaign: &mut Campaign) -> Result<bool, StoreError> {
        let query =
            "SELECT json_array(number, json(body)) FROM backlog WHERE campaign = ? AND number > ? ORDER BY number";
        let changes: Vec<(i64, Change)> = self.database.select(query, params![campaign.id, campaign.backlog_taken])?;
        let had_any = !changes.is_empty();
        for (number, change) in changes {
            change.apply_to(campaign);
            campaign.backlog_taken = number;
        }
        Ok(had_any)
    }

    /// Notes a change that happened at `time`, and has the campaign saved within `wait`.
    pub(super) fn defer(&self, campaign: &str, change: &Change, time: Time, wait: Wait) -> Result<(), StoreError> {
        // Any change makes the figures be read again.
        let is_covered = matches!(change, Change::Traffic)
            && self.database.number("SELECT EXISTS (SELECT 1 FROM backlog WHERE campaign = ?)", [campaign])? == 1;
        if !is_covered {
            let insert = "INSERT INTO backlog (campaign, body) VALUES (?, ?)";
            self.database.execute(insert, [campaign, &serde_json::to_string(change)?])?;
        }
        // A late event waits as long as any other.
        let latest = self.database.number("SELECT max(coalesce(max(time), ?1), ?1) FROM findings", [time.0])?;
        self.schedule(campaign, Time(latest), wait)
    }

    /// An earlier time that is already set stays.
    pub(super) fn schedule(&self, campaign: &str, from: Time, wait: Wait) -> Result<(), StoreError> {
        self.database.execute(
            "INSERT INTO schedule VALUES (?1, 0, ?2, ?3) ON CONFLICT DO UPDATE
             SET due = min(coalesce(due, ?2), ?2), due_by_clock = min(coalesce(due_by_clock, ?3), ?3)",
            params![campaign, from.plus_seconds(wait.event_seconds).0, self.now.plus_seconds(wait.clock_seconds).0],
        )?;
        Ok(())
    }

    /// For a campaign that has just been saved with all its backlog.
    pub(super) fn reset_schedule(&self, campaign: &Campaign) -> Result<(), StoreError> {
        self.database.execute("DELETE FROM backlog WHERE campaign = ?", [&campaign.id])?;
        self.database.execute("DELETE FROM schedule WHERE campaign = ?", [&campaign.id])?;
        if campaign.batch_seconds() > 0 {
            let insert = "INSERT INTO schedule (campaign, batch_seconds) VALUES (?, ?)";
            self.database.execute(insert, params![campaign.id, campaign.batch_seconds()])?;
        }
        Ok(())
    }

    /// Zero for a campaign that is saved at each change.
    pub(super) fn batch_seconds(&self, campaign: &str) -> Result<i64, StoreError> {
        self.database.number("SELECT coalesce(max(batch_seconds), 0) FROM schedule WHERE campaign = ?", [campaign])
    }

    /// New counts or amounts are no reason to save at once.
    pub(super) fn defer_traffic(&self, campaign: &str, change: &Change, time: Time) -> Result<(), StoreError> {
        let query = "SELECT count(*) FROM campaigns WHERE id = ? AND NOT review AND state IN ('open', 'confirmed')";
        let may_alert = self.database.number(query, [campaign])? == 1;
        self.defer(campaign, change, time, Wait::for_traffic(may_alert, self.batch_seconds(campaign)?))
    }
}
