//! Opens a correlator, and gives it its settings and the time.

use std::{cell::RefCell, path::Path};

use rusqlite::Connection;
use spoor_files::private_file_options;
use spoor_records::Time;
use spoor_settings::CorrelationSettings;

use super::{Correlator, containment::SettingsSource};
use crate::{StoreError, asset_index::AssetIndex, database::Database, tenant_id::TenantId};

const RETENTION_NOTE: &str = "retention";
const NAMESPACE_NOTE: &str = "namespace";

impl Correlator {
    /// A database of an earlier format is upgraded, and one of a later format is refused.
    pub fn open(path: &Path, tenant: &str) -> Result<Self, StoreError> {
        // SQLite would make it readable by all, and gives its log the same mode. It also reports any failure here.
        _ = private_file_options().write(true).create_new(true).open(path);
        Self::new(Connection::open(path)?, tenant)
    }

    pub fn in_memory(tenant: &str) -> Result<Self, StoreError> {
        Self::new(Connection::open_in_memory()?, tenant)
    }

    fn new(connection: Connection, tenant: &str) -> Result<Self, StoreError> {
        let database = Database::new(connection)?;
        let mut settings = CorrelationSettings::default();
        // `spoor detect` has no settings, and must not delete what `spoor run` was told to keep.
        if let Some(days) = database.note(RETENTION_NOTE)? {
            settings.retention_days = days;
        }
        let mut correlator = Self {
            database,
            tenant: TenantId { name: tenant.to_owned(), namespace: None },
            settings,
            assets: AssetIndex::default(),
            suppressions: Vec::new(),
            rules_checked: Time(0),
            containment_source: SettingsSource::Defaults,
            now: Time(0),
            prints_alerts: false,
            new_alerts: RefCell::default(),
            unrecorded: Default::default(),
        };
        // The requests that `spoor triage` makes go to the service's SOAR, and must name the same tenant.
        correlator.tenant.namespace = correlator.database.note(NAMESPACE_NOTE)?.flatten();
        correlator.load_containment_settings()?;
        correlator.assets = correlator.load_asset_index()?;
        correlator.load_suppressions()?;
        Ok(correlator)
    }

    /// Names the tenant's Kubernetes namespace in its alerts and requests, and keeps its ids apart from a namesake's.
    pub fn in_namespace(mut self, namespace: Option<String>) -> Self {
        self.tenant.namespace = namespace;
        self
    }

    /// Until this is called, alerts are queued for no output and containment follows the last service's settings.
    pub fn configure(&mut self, settings: CorrelationSettings) -> Result<(), StoreError> {
        self.settings = settings;
        self.database.set_note(RETENTION_NOTE, &self.settings.retention_days)?;
        self.database.set_note(NAMESPACE_NOTE, &self.tenant.namespace)?;
        self.containment_source = SettingsSource::Configured;
        self.apply_asset_settings()?;
        self.apply_containment_settings()
    }

    /// For a service, which empties the outbox: alerts are also queued for standard output from now on. No suppression
    /// ends here, since the alerts that it withheld must wait for the outputs to be known.
    pub fn configure_service(&mut self, settings: CorrelationSettings, now: Time) -> Result<(), StoreError> {
        self.now = now;
        self.prints_alerts = true;
        self.configure(settings)?;
        self.make_set_aside_due()?;
        self.drop_unwanted_lookups()
    }

    /// Tells a fault of the database from a fault of something that could not be stored in it.
    pub fn check_writable(&self) -> Result<(), StoreError> {
        self.database.set_note("checked", &self.now)
    }

    pub fn set_clock(&mut self, now: Time) -> Result<(), StoreError> {
        self.now = now;
        self.end_expired_suppressions()
    }
}
