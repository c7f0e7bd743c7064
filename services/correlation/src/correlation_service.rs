//! Starts the workers and the HTTP server around a correlator.

use std::{
    collections::BTreeMap,
    io,
    net::SocketAddr,
    path::Path,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use anyhow::{Context, ensure};
use spoor_correlator::{Correlator, STDOUT, StoreError, carries_alerts};
use spoor_findings::Finding;

use crate::{
    ServiceOptions, Tokens, Upstream,
    attribution::MalwareAttribution,
    clock::now,
    health::HealthTable,
    http,
    intelligence::Intelligence,
    lock::lock,
    shared_correlator::SharedCorrelator,
    tenant::Tenant,
    unstored::{Input, Unstored},
    workers::{delivery, feeds, maintenance, malware, malware_model, reconciliation, self_report, stdout, storage},
};

const PRINTING_TIMEOUT: Duration = Duration::from_secs(2);
/// For alerts that exist only in memory.
const LAST_CHANCE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct CorrelationService {
    tenant: Arc<Tenant>,
}

impl CorrelationService {
    /// Its threads last as long as the process. Unless the disk is full, they hold nothing that is not also stored.
    pub fn start(
        mut correlator: Correlator,
        upstream: Arc<dyn Upstream>,
        options: ServiceOptions,
    ) -> anyhow::Result<Arc<Self>> {
        let mistakes = options.settings.mistakes();
        ensure!(mistakes.is_empty(), "{}", mistakes.join("; "));
        correlator.configure_service(options.settings.clone(), now())?;
        let tenant = Tenant {
            name: correlator.tenant().to_owned(),
            correlator: SharedCorrelator::new(correlator),
            upstream,
            intelligence: Intelligence::default(),
            attribution: MalwareAttribution::new(options.settings.malware.is_some()),
            outputs: HealthTable::default(),
            feeds: HealthTable::default(),
            unstored: Unstored::default(),
            monitor: options.monitor.clone(),
            failing_outputs: Mutex::default(),
        };
        let service = Self { tenant: Arc::new(tenant) };
        service.start_workers(options)?;
        Ok(Arc::new(service))
    }

    /// Serves the API and the console in the background. Returns the address that it bound.
    pub async fn serve(&self, address: SocketAddr, tokens: Tokens) -> anyhow::Result<SocketAddr> {
        let listener = tokio::net::TcpListener::bind(address).await;
        let listener = listener.with_context(|| format!("cannot listen on {address}; choose another with --api"))?;
        let bound = listener.local_addr()?;
        tokio::spawn(spoor_http_server::serve(listener, http::router(self.tenant.clone(), tokens)));
        Ok(bound)
    }

    /// `position` is stored with the findings, or after them. One that fails by itself is set aside, so an error means
    /// that the database takes nothing at present.
    pub fn correlate(&self, findings: &[Finding], position: Option<&str>) -> Result<(), StoreError> {
        self.tenant.correlator.apply_at(now(), findings, position)
    }

    /// For a caller with no stream to leave them in. On a full disk they wait in memory, and their alerts go out.
    pub fn correlate_or_keep(&self, findings: Vec<Finding>) {
        self.tenant.unstored.store(Input::Findings(findings), &self.tenant.correlator, &self.tenant.monitor);
    }

    /// Sets room aside in the state directory, where those findings outlast a restart, and stores any that are there.
    pub fn reserve_room(&self, state: &Path) -> io::Result<()> {
        self.tenant.unstored.use_reserve(state)?;
        self.tenant.unstored.retry(&self.tenant.correlator, &self.tenant.monitor);
        Ok(())
    }

    /// Whether any findings wait in memory.
    pub fn keeps_findings(&self) -> bool {
        !self.tenant.unstored.is_empty()
    }

    /// Whether so many wait that no more should be made.
    pub fn is_backed_up(&self) -> bool {
        self.tenant.unstored.len() >= Unstored::MAX_ITEMS
    }

    /// Keeps a message of the findings stream that holds no finding.
    pub(crate) fn set_aside(&self, payload: &[u8], error: &dyn std::error::Error) -> Result<(), StoreError> {
        self.tenant.correlator.set_aside(&String::from_utf8_lossy(payload), error)
    }

    pub(crate) fn failing_outputs(&self) -> BTreeMap<String, String> {
        lock(&self.tenant.failing_outputs).clone()
    }

    pub fn open_campaigns(&self) -> Result<u64, StoreError> {
        self.tenant.correlator.with(|correlator| correlator.open_campaigns())
    }

    /// Gives alerts a moment to go out before the process ends. The next one sends any that are left, if they are stored.
    pub fn finish(&self) {
        let Tenant { correlator, unstored, monitor, outputs, .. } = &*self.tenant;
        unstored.retry(correlator, monitor);
        let mut destinations = vec![STDOUT.to_owned()];
        let mut timeout = PRINTING_TIMEOUT;
        if !unstored.is_empty() {
            unstored.store(Input::End, correlator, monitor);
            unstored.retry(correlator, monitor);
            destinations.extend(outputs.snapshot().into_keys().filter(|name| carries_alerts(name)));
            timeout = LAST_CHANCE_TIMEOUT;
        }
        correlator.wait_until_delivered(&destinations, timeout);
    }

    fn start_workers(&self, options: ServiceOptions) -> io::Result<()> {
        let model_sources = options.model_sources();
        let ServiceOptions { settings, egress, state, intelligence, alerts, .. } = options;
        self.spawn("delivery", delivery::to_graph)?;
        self.spawn("delivery", |tenant| stdout::print_alerts(tenant, alerts))?;
        for output in delivery::outputs(&settings) {
            self.tenant.outputs.set_count(&output.name, 0);
            let egress = egress.clone();
            self.spawn("delivery", move |tenant| delivery::to_output(tenant, &output, &egress))?;
        }
        for feed in settings.feeds {
            let egress = egress.clone();
            let state = state.clone();
            self.spawn("feed", move |tenant| feeds::follow_feed(tenant, &feed, &egress, &state))?;
        }
        for path in intelligence {
            let state = state.clone();
            self.spawn("feed", move |tenant| feeds::watch_path(tenant, &path, &state))?;
        }
        if let Some(sources) = model_sources {
            let asks_virustotal = sources.settings.virus_total.is_some();
            self.spawn("attribution", move |tenant| malware::attribute_files(tenant, asks_virustotal))?;
            if let Some(settings) = sources.settings.virus_total.clone() {
                self.spawn("virustotal", move |tenant| malware::ask_virustotal(tenant, &settings, &egress, &state))?;
            }
            self.spawn("malware-model", move |tenant| malware_model::run(tenant, &sources))?;
        }
        self.spawn("storage", storage::wait_for_room)?;
        self.spawn("storage", storage::retry_findings)?;
        self.spawn("report", self_report::run)?;
        self.spawn("reconciliation", reconciliation::run)?;
        self.spawn("maintenance", maintenance::run)
    }

    fn spawn(
        &self,
        name: &'static str,
        worker: impl FnOnce(&Tenant) -> anyhow::Result<()> + Send + 'static,
    ) -> io::Result<()> {
        let tenant = self.tenant.clone();
        thread::Builder::new().name(name.into()).spawn(move || {
            if let Err(error) = worker(&tenant) {
                tracing::error!(
                    worker = name,
                    error = format!("{error:#}"),
                    "a worker has stopped; restart the service"
                );
            }
        })?;
        Ok(())
    }
}
