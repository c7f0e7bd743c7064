use std::path::Path;

use rusqlite::{Connection, OptionalExtension, params};
use spoor_types::{Alert, Finding, FindingKind};

use crate::{
    StoreError,
    campaign::Campaign,
    links::{self, Link},
    store, story,
};

/// A campaign with no finding for this long is over, and a later finding starts another.
const OPEN_SECONDS: i64 = 14 * 86_400;

/// The core of the correlation service, for one tenant.
pub struct Correlator {
    pub(crate) database: Connection,
    pub(crate) tenant: String,
}

impl Correlator {
    pub fn open(path: &Path, tenant: &str) -> Result<Self, StoreError> {
        Ok(Self { database: store::open(Some(path))?, tenant: tenant.to_owned() })
    }

    pub fn in_memory(tenant: &str) -> Result<Self, StoreError> {
        Ok(Self { database: store::open(None)?, tenant: tenant.to_owned() })
    }

    /// Returns an alert for each campaign that a finding raised, or gave a new host or stage. Findings that were
    /// applied before are ignored. `position` is stored in the same transaction.
    pub fn apply(&mut self, findings: &[Finding], position: Option<&str>) -> Result<Vec<Alert>, StoreError> {
        let transaction = self.database.transaction()?;
        let mut alerts = Vec::new();
        for finding in findings {
            let insert = "INSERT OR IGNORE INTO findings (id, time, body) VALUES (?, ?, ?)";
            let is_new = transaction.prepare_cached(insert)?.execute(params![
                finding.id,
                finding.time.0,
                serde_json::to_string(finding)?
            ])? > 0;
            if !is_new || finding.kind == FindingKind::Review {
                continue;
            }
            if let Some(campaign) = join(&transaction, finding)? {
                let alert = story::alert(&campaign, &self.tenant);
                transaction.execute("INSERT INTO alerts (body) VALUES (?)", [serde_json::to_string(&alert)?])?;
                alerts.push(alert);
            }
        }
        if let Some(position) = position {
            transaction.execute("INSERT OR REPLACE INTO position VALUES (1, ?)", [position])?;
        }
        transaction.commit()?;
        Ok(alerts)
    }

    pub fn position(&self) -> Result<Option<String>, StoreError> {
        Ok(self.database.query_row("SELECT value FROM position", [], |row| row.get(0)).optional()?)
    }

    /// Every alert so far, oldest first.
    pub fn alerts(&self) -> Result<Vec<Alert>, StoreError> {
        store::bodies(&self.database, "SELECT body FROM alerts ORDER BY number", [])
    }

    /// Every campaign as it stands now, oldest first.
    pub fn campaigns(&self) -> Result<Vec<Alert>, StoreError> {
        let campaigns: Vec<Campaign> =
            store::bodies(&self.database, "SELECT body FROM campaigns ORDER BY raised, rowid", [])?;
        Ok(campaigns.iter().map(|campaign| story::alert(campaign, &self.tenant)).collect())
    }

    /// Campaigns that are neither dismissed nor over, as of the latest finding.
    pub fn open_campaigns(&self) -> Result<u64, StoreError> {
        let query = format!(
            "SELECT count(*) FROM campaigns WHERE updated > (SELECT max(time) FROM findings) - ? AND {NOT_DISMISSED}"
        );
        let count: i64 = self.database.query_row(&query, [OPEN_SECONDS * 1_000_000], |row| row.get(0))?;
        Ok(count.unsigned_abs())
    }
}

const NOT_DISMISSED: &str = r#"id NOT IN (SELECT subject FROM verdicts WHERE judgement = '"false-positive"')"#;

/// Adds a finding to the oldest campaign that it is linked to, with any others. Returns the campaign if that is news.
fn join(database: &Connection, finding: &Finding) -> Result<Option<Campaign>, StoreError> {
    let links = links::of(finding);
    let mut linked = linked_campaigns(database, &links, finding)?.into_iter();
    let new = Campaign::from_finding(finding);
    let (campaign, news) = match linked.next() {
        None => (new, true),
        Some(mut campaign) => {
            let before = (campaign.hosts.len(), campaign.stages.len());
            for other in linked {
                database.execute("UPDATE findings SET campaign = ? WHERE campaign = ?", [&campaign.id, &other.id])?;
                database.execute("DELETE FROM campaigns WHERE id = ?", [&other.id])?;
                let copy =
                    format!("INSERT INTO links SELECT key, ?, strong FROM links WHERE campaign = ? {KEEP_STRONG}");
                database.execute(&copy, [&campaign.id, &other.id])?;
                database.execute("DELETE FROM links WHERE campaign = ?", [&other.id])?;
                campaign.merged.push(other.id.clone());
                campaign.absorb(other);
            }
            campaign.absorb(new);
            let news = before != (campaign.hosts.len(), campaign.stages.len());
            (campaign, news)
        }
    };

    let save = "INSERT INTO campaigns VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET updated = excluded.updated, body = excluded.body";
    database.execute(
        save,
        params![campaign.id, campaign.raised.0, campaign.updated.0, serde_json::to_string(&campaign)?],
    )?;
    database.execute("UPDATE findings SET campaign = ? WHERE id = ?", [&campaign.id, &finding.id])?;
    for link in links {
        database.execute(
            &format!("INSERT INTO links VALUES (?, ?, ?) {KEEP_STRONG}"),
            params![link.key, campaign.id, link.strong],
        )?;
    }
    Ok(news.then_some(campaign))
}

const KEEP_STRONG: &str = "ON CONFLICT DO UPDATE SET strong = max(strong, excluded.strong)";

/// Oldest first. Ties go to the one stored first, because ids depend on addresses.
fn linked_campaigns(database: &Connection, links: &[Link], finding: &Finding) -> Result<Vec<Campaign>, StoreError> {
    let keys = |strong| {
        serde_json::to_string(
            &links.iter().filter(|link| link.strong == strong).map(|link| &link.key).collect::<Vec<_>>(),
        )
    };
    let query = format!(
        "SELECT body FROM campaigns WHERE updated > ? AND {NOT_DISMISSED} AND id IN (
             SELECT campaign FROM links WHERE key IN (SELECT value FROM json_each(?))
             UNION SELECT campaign FROM links WHERE strong AND key IN (SELECT value FROM json_each(?)))
         ORDER BY raised, rowid"
    );
    store::bodies(database, &query, params![finding.time.plus_seconds(-OPEN_SECONDS).0, keys(true)?, keys(false)?])
}
