use std::{cell::RefCell, path::Path};

use rusqlite::{Connection, Params, params};
use serde::{Serialize, de::DeserializeOwned};
use spoor_alerts::Alert;
use spoor_findings::Finding;
use spoor_records::Time;
use spoor_settings::CorrelationSettings;
use spoor_text::name_of;

use crate::{State, StoreError, assets::Assets, campaign::Campaign, queue, store, story, suppression::Suppression};

/// A campaign with no finding for this long is over, and a later finding starts another.
pub(crate) const OPEN_SECONDS: i64 = 14 * 86_400;

/// The core of the correlation service, for one tenant.
pub struct Correlator {
    pub database: Connection,
    pub tenant: String,
    pub(crate) settings: CorrelationSettings,
    pub(crate) assets: Assets,
    pub suppressions: Vec<Suppression>,
    /// The time of day, which dates audit entries and ends suppressions. Campaigns live in event time.
    pub now: Time,
    /// Alerts also wait in the outbox until they have been printed.
    pub prints: bool,
    /// Alerts that are stored and that nobody has taken yet.
    fresh: RefCell<Vec<Alert>>,
}

impl Correlator {
    pub fn open(path: &Path, tenant: &str) -> Result<Self, StoreError> {
        Self::new(store::open(Some(path))?, tenant)
    }

    pub fn in_memory(tenant: &str) -> Result<Self, StoreError> {
        Self::new(store::open(None)?, tenant)
    }

    fn new(database: Connection, tenant: &str) -> Result<Self, StoreError> {
        let mut correlator = Self {
            database,
            tenant: tenant.to_owned(),
            settings: CorrelationSettings::default(),
            assets: Assets::default(),
            suppressions: Vec::new(),
            now: Time(0),
            prints: false,
            fresh: RefCell::default(),
        };
        // `spoor detect` has no settings, and must not delete what `spoor run` was told to keep.
        correlator.settings.retention_days =
            correlator.note("retention")?.unwrap_or(correlator.settings.retention_days);
        correlator.assets = correlator.stored_assets()?;
        correlator.load_suppressions()?;
        Ok(correlator)
    }

    /// Until this is called, alerts are queued for no output and containment is a dry run.
    pub fn configure(&mut self, settings: CorrelationSettings) -> Result<(), StoreError> {
        self.settings = settings;
        self.set_note("retention", &self.settings.retention_days)?;
        self.set_configured_assets(self.settings.assets.clone())
    }

    pub fn set_clock(&mut self, now: Time) -> Result<(), StoreError> {
        self.now = now;
        self.end_expired_suppressions()
    }

    /// Returns an alert for each campaign that a finding raised, or gave a new host or stage. Findings that were
    /// applied before are ignored. `position` is stored in the same transaction.
    pub fn apply(&mut self, findings: &[Finding], position: Option<&str>) -> Result<Vec<Alert>, StoreError> {
        self.transact(|| {
            findings.iter().try_for_each(|finding| self.take_finding(finding, None))?;
            position.map_or(Ok(()), |position| self.set_note("position", &position))
        })?;
        Ok(self.take_alerts())
    }

    /// The alerts that came of anything but findings, since this or [`Self::apply`] was last called.
    pub fn take_alerts(&mut self) -> Vec<Alert> {
        self.fresh.take()
    }

    pub fn position(&self) -> Result<Option<String>, StoreError> {
        self.note("position")
    }

    /// Every campaign as it stands now, oldest first.
    pub fn campaigns(&self) -> Result<Vec<Alert>, StoreError> {
        let campaigns = self.select("SELECT body FROM campaigns WHERE NOT review ORDER BY raised, rowid", [])?;
        Ok(campaigns.iter().map(|campaign| self.alert(campaign)).collect())
    }

    /// Campaigns that are neither dismissed, suppressed nor over, as of the latest finding.
    pub fn open_campaigns(&self) -> Result<u64, StoreError> {
        let query = "SELECT count(*) FROM campaigns INDEXED BY campaigns_by_update
                     WHERE updated > (SELECT max(time) FROM findings) - ? AND NOT review AND state IN ('open', 'confirmed')";
        Ok(self.number(query, [OPEN_SECONDS * Time::MICROS_PER_SECOND])?.unsigned_abs())
    }

    pub(crate) fn alert(&self, campaign: &Campaign) -> Alert {
        story::alert(campaign, &self.tenant, &self.assets)
    }

    /// The id of a campaign that was merged away is that of a finding in the one that took it in.
    pub(crate) fn find(&self, id: &str) -> Result<Campaign, StoreError> {
        let query = "SELECT body FROM campaigns WHERE id = coalesce((SELECT campaign FROM findings WHERE id = ?1), ?1)";
        self.select(query, [id])?.pop().ok_or_else(|| StoreError::Unknown(id.to_owned()))
    }

    /// Stores a changed campaign, with everything that follows from the change: its place in the queue, an alert if
    /// there is news, and requests to contain it.
    pub(crate) fn settle(&self, campaign: &mut Campaign) -> Result<(), StoreError> {
        campaign.suppressed_until = self.suppressed_until(campaign)?;
        let live = !campaign.review && matches!(campaign.state(), State::Open | State::Confirmed);
        let news = live && campaign.told != Some(campaign.extent());
        if news {
            (campaign.revision, campaign.told) = (campaign.revision + 1, Some(campaign.extent()));
        }
        let alert = self.alert(campaign);
        self.execute(
            "INSERT INTO campaigns VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE
             SET updated = ?3, review = ?4, state = ?5, priority = ?6, suppressed_until = ?7, body = ?8",
            params![
                campaign.id,
                campaign.raised.0,
                campaign.updated.0,
                campaign.review,
                name_of(campaign.state()),
                queue::priority(&alert),
                campaign.suppressed_until.map(|until| until.0),
                serde_json::to_string(campaign)?
            ],
        )?;
        self.contain(campaign, &alert, live)?;
        if news {
            self.queue_alert(&alert)?;
            self.fresh.borrow_mut().push(alert);
        }
        Ok(())
    }

    /// Settles each campaign that `affected` picks, reading a few at a time.
    pub(crate) fn settle_all(&self, affected: impl Fn(&Campaign) -> bool) -> Result<(), StoreError> {
        let mut after = String::new();
        loop {
            let page: Vec<Campaign> =
                self.select("SELECT body FROM campaigns WHERE id > ? ORDER BY id LIMIT 256", [after])?;
            let Some(last) = page.last() else { return Ok(()) };
            after = last.id.clone();
            page.into_iter().filter(&affected).try_for_each(|mut campaign| self.settle(&mut campaign))?;
        }
    }

    pub fn transact<T>(&self, work: impl FnOnce() -> Result<T, StoreError>) -> Result<T, StoreError> {
        let (transaction, earlier) = (self.database.unchecked_transaction()?, self.fresh.borrow().len());
        let outcome = work().and_then(|value| Ok(transaction.commit().map(|()| value)?));
        outcome.inspect_err(|_| self.fresh.borrow_mut().truncate(earlier))
    }

    pub(crate) fn execute(&self, statement: &str, parameters: impl Params) -> Result<usize, StoreError> {
        Ok(self.database.prepare_cached(statement)?.execute(parameters)?)
    }

    pub(crate) fn select<T: DeserializeOwned>(
        &self,
        query: &str,
        parameters: impl Params,
    ) -> Result<Vec<T>, StoreError> {
        store::bodies(&self.database, query, parameters)
    }

    pub(crate) fn number(&self, query: &str, parameters: impl Params) -> Result<i64, StoreError> {
        Ok(self.database.prepare_cached(query)?.query_row(parameters, |row| row.get(0))?)
    }

    pub(crate) fn note<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, StoreError> {
        Ok(self.select("SELECT body FROM notes WHERE key = ?", [key])?.pop())
    }

    pub(crate) fn set_note(&self, key: &str, value: &impl Serialize) -> Result<(), StoreError> {
        self.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", [key, &serde_json::to_string(value)?]).map(drop)
    }
}
