//! The console sessions that were signed out. A session is known by the microsecond at which it would have ended.

use spoor_records::Time;

use super::Correlator;
use crate::StoreError;

/// Sessions that are older than all of this many count as ended, so that forgetting one never revives it.
const MAX_REMEMBERED: i64 = 10_000;

impl Correlator {
    pub fn end_session(&mut self, ends: Time) -> Result<(), StoreError> {
        self.transact(|| {
            self.database.execute("INSERT OR IGNORE INTO ended_sessions VALUES (?)", [ends.0])?;
            let oldest = "DELETE FROM ended_sessions
                          WHERE ends <= (SELECT ends FROM ended_sessions ORDER BY ends DESC LIMIT 1 OFFSET ?)";
            self.database.execute(oldest, [MAX_REMEMBERED])?;
            Ok(())
        })
    }

    pub fn session_has_ended(&self, ends: Time) -> Result<bool, StoreError> {
        let query = "SELECT EXISTS (SELECT 1 FROM ended_sessions WHERE ends = ?1)
                     OR (SELECT count(*) >= ?2 AND min(ends) > ?1 FROM ended_sessions)";
        Ok(self.database.number(query, [ends.0, MAX_REMEMBERED])? == 1)
    }
}
