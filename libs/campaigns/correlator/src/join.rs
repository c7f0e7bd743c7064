//! Adds findings to campaigns, and merges the campaigns that they link.

use rusqlite::params;
use spoor_alerts::Signal;
use spoor_findings::{Finding, FindingKind};

use crate::{Correlator, StoreError, campaign::Campaign, correlator::OPEN_SECONDS, links, links::Link};

const KEEP_STRONG: &str = "ON CONFLICT DO UPDATE SET strong = max(strong, excluded.strong)";

impl Correlator {
    /// `cause` is the intelligence behind a finding that the graph did not make.
    pub(crate) fn take_finding(&self, finding: &Finding, cause: Option<&Signal>) -> Result<(), StoreError> {
        let row = params![finding.id, finding.host.to_string(), finding.time.0, serde_json::to_string(finding)?];
        if self.execute("INSERT OR IGNORE INTO findings VALUES (?1, ?1, ?2, ?3, ?4)", row)? == 0 {
            return Ok(());
        }
        if finding.kind == FindingKind::Compromise || self.is_corroborated(finding)? {
            return self.join(finding, cause);
        }
        let mut item = Campaign::from_finding(finding);
        cause.into_iter().for_each(|signal| item.add_signal(signal.clone()));
        self.settle(&mut item)
    }

    /// Adds a finding to the oldest campaign that it is linked to, with any others.
    pub(crate) fn join(&self, finding: &Finding, cause: Option<&Signal>) -> Result<(), StoreError> {
        let mut links = links::of(finding);
        links.extend(cause.and_then(|signal| signal.peer).map(|peer| Link { key: peer.to_string(), strong: true }));
        let mut new = Campaign { review: false, ..Campaign::from_finding(finding) };
        cause.into_iter().for_each(|signal| new.add_signal(signal.clone()));
        self.add_known_signals(&mut new, finding)?;

        let mut linked = self.linked_campaigns(&links, finding)?.into_iter();
        let mut campaign = match linked.next() {
            None => new,
            Some(mut campaign) => {
                for other in linked {
                    self.move_rows(&other.id, &campaign.id)?;
                    campaign.merged.push(other.id.clone());
                    campaign.absorb(other);
                }
                campaign.absorb(new);
                campaign
            }
        };
        self.execute("UPDATE findings SET campaign = ? WHERE id = ?", [&campaign.id, &finding.id])?;
        links.iter().try_for_each(|link| self.link(&campaign.id, link))?;
        self.settle(&mut campaign)
    }

    pub(crate) fn link(&self, campaign: &str, link: &Link) -> Result<(), StoreError> {
        let insert = format!("INSERT INTO links VALUES (?, ?, ?) {KEEP_STRONG}");
        self.execute(&insert, params![link.key, campaign, link.strong]).map(drop)
    }

    fn move_rows(&self, from: &str, to: &str) -> Result<(), StoreError> {
        self.execute("UPDATE findings SET campaign = ? WHERE campaign = ?", [to, from])?;
        self.execute("UPDATE requests SET campaign = ? WHERE campaign = ?", [to, from])?;
        self.execute("UPDATE verdicts SET campaign = ? WHERE campaign = ?", [to, from])?;
        self.execute("UPDATE audit SET subject = ? WHERE subject = ?", [to, from])?;
        let copy = format!("INSERT INTO links SELECT key, ?, strong FROM links WHERE campaign = ? {KEEP_STRONG}");
        self.execute(&copy, [to, from])?;
        self.execute("DELETE FROM links WHERE campaign = ?", [from])?;
        self.execute("DELETE FROM campaigns WHERE id = ?", [from]).map(drop)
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
        self.select(query, params![finding.time.plus_seconds(-OPEN_SECONDS).0, keys(true)?, keys(false)?])
    }
}
