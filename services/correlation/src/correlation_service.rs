//! Starts the workers and the HTTP server around a correlator.

use std::{io, net::SocketAddr, sync::Arc, thread, time::Duration};

use anyhow::{Context, ensure};
use spoor_correlator::{Correlator, STDOUT, StoreError};
use spoor_findings::Finding;

use crate::{
    ServiceOptions, Tokens, Upstream,
    attribution::MalwareAttribution,
    clock::now,
    health::HealthTable,
    http,
    intelligence::Intelligence,
    shared_correlator::SharedCorrelator,
    tenant::Tenant,
    workers::{delivery, feeds, maintenance, malware, malware_model, reconciliation},
};

const PRINTING_TIMEOUT: Duration = Duration::from_secs(2);

pub struct CorrelationService {
    tenant: Arc<Tenant>,
}

impl CorrelationService {
    /// Its threads last as long as the process. They hold nothing that is not also in the database.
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

    /// `position` is stored in the same transaction as the findings.
    pub fn correlate(&self, findings: &[Finding], position: Option<&str>) -> Result<(), StoreError> {
        self.tenant.correlator.apply(findings, position)
    }

    pub fn open_campaigns(&self) -> Result<u64, StoreError> {
        self.tenant.correlator.with(|correlator| correlator.open_campaigns())
    }

    /// Gives alerts a moment to be printed before the process ends. The next one prints any that are left.
    pub fn finish_printing(&self) {
        self.tenant.correlator.wait_until_delivered(STDOUT, PRINTING_TIMEOUT);
    }

    fn start_workers(&self, options: ServiceOptions) -> io::Result<()> {
        let model_sources = options.model_sources();
        let ServiceOptions { settings, egress, state, intelligence, alerts, .. } = options;
        self.spawn("delivery", delivery::to_graph)?;
        self.spawn("delivery", |tenant| delivery::to_stdout(tenant, alerts))?;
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
            self.spawn("feed", move |tenant| feeds::watch_path(tenant, &path))?;
        }
        if let Some(sources) = model_sources {
            let asks_virustotal = sources.settings.virus_total.is_some();
            self.spawn("attribution", move |tenant| malware::attribute_files(tenant, asks_virustotal))?;
            if let Some(settings) = sources.settings.virus_total.clone() {
                self.spawn("virustotal", move |tenant| malware::ask_virustotal(tenant, &settings, &egress, &state))?;
            }
            self.spawn("malware-model", move |tenant| malware_model::run(tenant, &sources))?;
        }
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
