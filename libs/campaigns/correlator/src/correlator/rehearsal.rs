//! Gets alerts out while the disk is full.
//!
//! Input that cannot be stored is applied in memory and undone again, which shows the alerts that it will raise. The
//! same input gives the same alerts when it is stored at last, and those that have gone out are not sent again.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Correlator,
    outbox::{OutboxRow, ROW_AS_JSON, carries_alerts},
};
use crate::StoreError;

/// What the outbox would say if there were room to write it.
#[derive(Default)]
pub(super) struct UnrecordedOutbox {
    /// The alerts of the last rehearsal.
    pub rows: Vec<OutboxRow>,
    /// For each destination, the ids of those that have arrived.
    pub delivered: BTreeMap<String, BTreeSet<String>>,
}

impl UnrecordedOutbox {
    pub fn is_delivered(&self, row: &OutboxRow) -> bool {
        self.delivered.get(&row.destination).is_some_and(|ids| ids.contains(&row.id))
    }
}

impl Correlator {
    /// Stores nothing of the work, and offers its alerts for delivery in place of the last rehearsal's. Containment
    /// requests are not offered: none may go out without its entry in the audit trail.
    pub fn rehearse(&mut self, work: impl FnOnce(&mut Self)) -> Result<(), StoreError> {
        let last_stored = self.database.number("SELECT coalesce(max(number), 0) FROM outbox", [])?;
        self.database.begin_in_memory()?;
        work(self);
        let query = format!("SELECT {ROW_AS_JSON} FROM outbox WHERE number > ? ORDER BY number");
        let queued = self.database.select::<OutboxRow>(&query, [last_stored]);
        self.database.undo_in_memory()?;
        self.new_alerts.take();
        self.load_suppressions()?;

        let alerts = queued?.into_iter().filter(|row| carries_alerts(&row.destination));
        self.unrecorded.rows = alerts.map(|row| OutboxRow { number: None, ..row }).collect();
        Ok(())
    }

    /// Brings the outbox up to date with what was delivered meanwhile. All rehearsed input must have been stored.
    pub fn record_deliveries(&mut self) -> Result<(), StoreError> {
        self.unrecorded.rows.clear();
        if self.unrecorded.delivered.is_empty() {
            return Ok(());
        }
        self.transact(|| {
            for (destination, ids) in &self.unrecorded.delivered {
                let delete = "DELETE FROM outbox WHERE destination = ? AND id IN (SELECT value FROM json_each(?))";
                self.database.execute(delete, [destination, &serde_json::to_string(ids)?])?;
            }
            Ok(())
        })?;
        self.unrecorded.delivered.clear();
        Ok(())
    }
}
