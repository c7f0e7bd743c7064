//! Adds findings to campaigns, and merges the campaigns that they link.

use rusqlite::params;
use spoor_alerts::{Alert, Signal};
use spoor_findings::{Finding, FindingKind};

use super::Correlator;
use crate::{StoreError, campaign::Campaign, links, links::Link, policy::OPEN_SECONDS, tenant_id::TAG_LENGTH};

const KEEP_STRONG: &str = "ON CONFLICT DO UPDATE SET strong = max(strong, excluded.strong)";
const POSITION_NOTE: &str = "position";

impl Correlator {
    /// Returns an alert for each campaign that a finding raised, or gave a new host or stage. Findings that were
    /// applied before are ignored. `position` is stored in the same transaction.
    pub fn apply(&mut self, findings: &[Finding], position: Option<&str>) -> Result<Vec<Alert>, StoreError> {
        self.transact(|| {
            for finding in findings {
                self.take_finding(finding, None)?;
            }
            if let Some(position) = position {
                self.database.set_note(POSITION_NOTE, &position)?;
            }
            Ok(())
        })?;
        Ok(self.take_alerts())
    }

    /// The last that [`Self::apply`] stored.
    pub fn position(&self) -> Result<Option<String>, StoreError> {
        self.database.note(POSITION_NOTE)
    }

    /// A campaign takes its id from a finding, so a new finding is stored with the tenant's tag. One that is already
    /// there keeps the id that it has: 0.1.0 added no tag, and the tenant may have had another name.
    pub(super) fn stored_finding_id(&self, id: &str) -> Result<String, StoreError> {
        let query = "SELECT json_quote(id) FROM findings
                     WHERE id = ?1 OR (id > ?1 || '-' AND id < ?1 || '.' AND length(id) = length(?1) + 1 + ?2)";
        let stored = self.database.select(query, params![id, TAG_LENGTH as i64])?.pop();
        Ok(stored.unwrap_or_else(|| self.tenant.scoped(id)))
    }

    /// `cause` is the intelligence behind a finding that the graph did not make.
    pub(super) fn take_finding(&self, finding: &Finding, cause: Option<&Signal>) -> Result<(), StoreError> {
        let finding = &Finding { id: self.stored_finding_id(&finding.id)?, ..finding.clone() };
        let insert = "INSERT OR IGNORE INTO findings (id, campaign, host, time, body) VALUES (?1, ?1, ?2, ?3, ?4)";
        let row = params![finding.id, finding.host.to_string(), finding.time.0, serde_json::to_string(finding)?];
        let is_new = self.database.execute(insert, row)? > 0;
        if !is_new {
            return Ok(());
        }
        if finding.kind == FindingKind::Compromise || self.is_corroborated(finding)? {
            return self.join(finding, cause);
        }
        let mut review_item = Campaign::from_finding(finding);
        if let Some(signal) = cause {
            review_item.add_signal(signal.clone());
        }
        self.save(&mut review_item)
    }

    /// Adds a finding to the oldest campaign that it is linked to, and merges the other linked campaigns into that.
    pub(super) fn join(&self, finding: &Finding, cause: Option<&Signal>) -> Result<(), StoreError> {
        let mut links = links::of(finding);
        let mut new = Campaign { review: false, ..Campaign::from_finding(finding) };
        if let Some(signal) = cause {
            new.add_signal(signal.clone());
            if let Some(peer) = signal.peer {
                links.push(Link { key: peer.to_string(), strong: true });
            }
        }
        self.add_host_history(&mut new, finding)?;

        let mut linked = self.linked_campaigns(&links, finding)?.into_iter();
        let mut campaign = match linked.next() {
            None => new,
            Some(mut oldest) => {
                for other in linked {
                    self.move_rows(&other.id, &oldest.id)?;
                    oldest.merged.push(other.id.clone());
                    oldest.absorb(other);
                }
                oldest.absorb(new);
                oldest
            }
        };
        self.database.execute("UPDATE findings SET campaign = ? WHERE id = ?", [&campaign.id, &finding.id])?;
        for link in &links {
            self.link(&campaign.id, link)?;
        }
        self.save(&mut campaign)
    }

    pub(super) fn link(&self, campaign: &str, link: &Link) -> Result<(), StoreError> {
        let insert = format!("INSERT INTO links VALUES (?, ?, ?) {KEEP_STRONG}");
        self.database.execute(&insert, params![link.key, campaign, link.strong])?;
        Ok(())
    }

    fn move_rows(&self, from: &str, to: &str) -> Result<(), StoreError> {
        self.database.execute("UPDATE findings SET campaign = ? WHERE campaign = ?", [to, from])?;
        self.database.execute("UPDATE requests SET campaign = ? WHERE campaign = ?", [to, from])?;
        self.database.execute("UPDATE verdicts SET campaign = ? WHERE campaign = ?", [to, from])?;
        self.database.execute("UPDATE audit SET subject = ? WHERE subject = ?", [to, from])?;
        let copy = format!("INSERT INTO links SELECT key, ?, strong FROM links WHERE campaign = ? {KEEP_STRONG}");
        self.database.execute(&copy, [to, from])?;
        self.database.execute("DELETE FROM links WHERE campaign = ?", [from])?;
        self.database.execute("DELETE FROM campaigns WHERE id = ?", [from])?;
        Ok(())
    }

    /// Oldest first. Ties go to the one stored first, because ids depend on addresses.
    fn linked_campaigns(&self, links: &[Link], finding: &Finding) -> Result<Vec<Campaign>, StoreError> {
        let keys = |strong| {
            let keys: Vec<_> = links.iter().filter(|link| link.strong == strong).map(|link| &link.key).collect();
            serde_json::to_string(&keys)
        };
        let query = "SELECT body FROM campaigns WHERE +updated > ? AND state != 'dismissed' AND id IN (
                         SELECT campaign FROM links WHERE key IN (SELECT value FROM json_each(?))
                         UNION SELECT campaign FROM links WHERE strong AND key IN (SELECT value FROM json_each(?)))
                     ORDER BY raised, rowid";
        self.database.select(query, params![finding.time.plus_seconds(-OPEN_SECONDS).0, keys(true)?, keys(false)?])
    }
}
