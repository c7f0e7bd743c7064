//! The table of verdicts, from which the tenant's model can be rebuilt.

use rusqlite::params;
use spoor_findings::{Verdict, question::HeldVerdict};

use super::Correlator;
use crate::StoreError;

impl Correlator {
    /// The verdicts that the tenant's model should hold, oldest first.
    pub fn verdicts(&self) -> Result<Vec<Verdict>, StoreError> {
        self.database.select("SELECT body FROM verdicts ORDER BY number", [])
    }

    pub(super) fn verdict(&self, id: &str) -> Result<Verdict, StoreError> {
        let found = self.database.select("SELECT body FROM verdicts WHERE id = ?", [id])?.pop();
        found.ok_or_else(|| StoreError::Unknown(id.to_owned()))
    }

    /// Oldest first.
    pub(super) fn verdict_fingerprints(&self) -> Result<Vec<HeldVerdict>, StoreError> {
        self.database
            .select("SELECT json_object('id', id, 'fingerprint', fingerprint) FROM verdicts ORDER BY number", [])
    }

    /// Makes it the latest, in place of any with its id, and forgets the oldest if there are too many.
    pub(super) fn record_verdict(&self, verdict: &Verdict, campaign: &str) -> Result<(), StoreError> {
        self.database.execute(
            "INSERT OR REPLACE INTO verdicts (id, campaign, fingerprint, body) VALUES (?, ?, ?, ?)",
            params![verdict.id, campaign, verdict.fingerprint(), serde_json::to_string(verdict)?],
        )?;
        self.database.execute(
            "DELETE FROM verdicts WHERE number <= (SELECT number FROM verdicts ORDER BY number DESC LIMIT 1 OFFSET ?)",
            [Verdict::MAX_HELD as i64],
        )?;
        Ok(())
    }

    /// Deletes the verdicts on a campaign and on those that were merged into it. Returns their ids.
    pub(super) fn withdraw_verdicts_of(&self, campaign: &str) -> Result<Vec<String>, StoreError> {
        self.database.select("DELETE FROM verdicts WHERE campaign = ? RETURNING json_quote(id)", [campaign])
    }
}
