//! A correlator at work: the threads that deliver, fetch and hunt, and what the API shows of them.

mod courier;
mod feeds;
mod malware;
mod malware_model;
mod reconciliation;

use std::{
    collections::BTreeMap,
    io::Write,
    net::SocketAddr,
    path::PathBuf,
    sync::{
        Arc, Condvar, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Context, ensure};
use serde::Serialize;
use spoor_correlator::{
    Correlator, Event, GRAPH, Hunter, Notice, SOAR, State, StoreError,
    outbox::{ATTRIBUTION, STDOUT, VIRUSTOTAL},
};
use spoor_delivery::Destination;
use spoor_findings::{
    DetectorStatus, Finding,
    question::{Answer, HostView, Question},
};
use spoor_http::Egress;
use spoor_intel::Fetcher;
use spoor_process::report::IngestReport;
use spoor_records::{Host, Time};
use spoor_settings::CorrelationSettings;

use crate::Tokens;

const HUNT_INTERVAL: Duration = Duration::from_secs(5);
const PRUNE_INTERVAL: Duration = Duration::from_secs(3600);

/// The graph and ingest, in this process or behind NATS. Calls may block.
pub trait Upstream: Send + Sync {
    fn ask(&self, question: Question) -> anyhow::Result<Answer>;
    /// Returns once the notice is safely with the graph. A repeat has the same `id`.
    fn tell(&self, id: &str, notice: &Notice) -> anyhow::Result<()>;
    /// One for each replica.
    fn collectors(&self) -> anyhow::Result<Vec<IngestReport>>;
}

pub struct ServiceOptions {
    pub settings: CorrelationSettings,
    pub egress: Egress,
    /// Where each feed's last good copy is kept.
    pub state: PathBuf,
    /// Files and directories of intelligence, read again when they change.
    pub intelligence: Vec<PathBuf>,
    /// The settings may name the malware model and reports by path. A tenant in a cluster may name only URLs.
    pub may_read_files: bool,
    /// Gets each alert as a line of JSON.
    pub alerts: Box<dyn Write + Send>,
}

pub struct CorrelationService {
    pub(crate) tenant: String,
    correlator: Mutex<Correlator>,
    /// Wakes the couriers.
    changed: Condvar,
    upstream: Arc<dyn Upstream>,
    hunter: Mutex<Hunter>,
    /// The indicators have changed, so the next hunt must look at every peer.
    hunt_afresh: AtomicBool,
    workbench: Option<Arc<malware::Workbench>>,
    outputs: Mutex<BTreeMap<String, Health>>,
    feeds: Mutex<BTreeMap<String, Health>>,
}

/// How an output or a feed is doing.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Health {
    /// Messages waiting for an output, or indicators held from a feed.
    pub count: u64,
    pub last_success: Option<Time>,
    pub problem: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Status {
    pub tenant: String,
    pub detector: Option<DetectorStatus>,
    pub collectors: Vec<IngestReport>,
    /// Why `detector` or `collectors` is missing.
    pub problems: Vec<String>,
    pub campaigns: BTreeMap<State, u64>,
    pub outputs: BTreeMap<String, Health>,
    pub feeds: BTreeMap<String, Health>,
}

/// A transaction that a panic cut short is rolled back, so what a poisoned lock guards is whole.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn now() -> Time {
    SystemTime::now().into()
}

impl ServiceOptions {
    /// Tries each output's and feed's settings without connecting. A desk starts regardless, and shows the problem.
    pub fn check_connections(&self) -> anyhow::Result<()> {
        for output in self.settings.outputs.iter().cloned().chain(courier::soar(&self.settings)) {
            <dyn Destination>::open(&output, &self.egress).with_context(|| format!("the output {}", output.name))?;
        }
        for feed in &self.settings.feeds {
            Fetcher::new(feed, &self.egress).with_context(|| format!("the feed {}", feed.name))?;
        }
        if let Some(sources) = self.malware_sources() {
            sources.check().context("malware")?;
            let client =
                sources.settings.virus_total.map(|settings| malware::client(&settings, &self.egress, &self.state));
            client.transpose().context("malware.virusTotal")?;
        }
        Ok(())
    }

    fn malware_sources(&self) -> Option<malware_model::Sources> {
        let (settings, egress, state) = (self.settings.malware.clone()?, self.egress.clone(), self.state.clone());
        Some(malware_model::Sources { settings, egress, state, may_read_files: self.may_read_files })
    }
}

impl CorrelationService {
    /// Its threads last as long as the process. They hold nothing that is not also in the database.
    pub fn start(
        mut correlator: Correlator,
        upstream: Arc<dyn Upstream>,
        options: ServiceOptions,
    ) -> anyhow::Result<Arc<Self>> {
        let malware = options.malware_sources();
        let ServiceOptions { settings, egress, state, intelligence, alerts, .. } = options;
        let mistakes = settings.mistakes();
        ensure!(mistakes.is_empty(), "{}", mistakes.join("; "));
        (correlator.now, correlator.prints) = (now(), true);
        correlator.configure(settings.clone())?;
        correlator.drop_unwanted_lookups()?;
        let desk = Arc::new(Self {
            tenant: correlator.tenant.clone(),
            correlator: Mutex::new(correlator),
            changed: Condvar::new(),
            upstream,
            hunter: Mutex::default(),
            hunt_afresh: AtomicBool::new(false),
            workbench: malware.is_some().then(Arc::default),
            outputs: Mutex::default(),
            feeds: Mutex::default(),
        });
        desk.spawn(courier::serve_graph)?;
        desk.spawn(reconciliation::run)?;
        desk.spawn(move |desk| courier::serve_stdout(desk, alerts))?;
        for output in settings.outputs.iter().cloned().chain(courier::soar(&settings)) {
            lock(&desk.outputs).insert(output.name.clone(), Health::default());
            let egress = egress.clone();
            desk.spawn(move |desk| courier::serve_output(desk, &output, &egress))?;
        }
        for feed in settings.feeds {
            let (egress, state) = (egress.clone(), state.clone());
            desk.spawn(move |desk| feeds::follow(desk, &feed, &egress, &state))?;
        }
        for path in intelligence {
            desk.spawn(move |desk| feeds::watch(desk, &path))?;
        }
        if let Some((workbench, sources)) = desk.workbench.as_ref().zip(malware) {
            workbench.start(&desk, sources)?;
        }
        desk.spawn(Self::keep_house)?;
        Ok(desk)
    }

    /// Serves the API and the console in the background. Returns the address that it bound.
    pub async fn serve(self: &Arc<Self>, address: SocketAddr, tokens: Tokens) -> anyhow::Result<SocketAddr> {
        let listener = tokio::net::TcpListener::bind(address).await;
        let listener = listener.with_context(|| format!("cannot listen on {address}; choose another with --api"))?;
        let bound = listener.local_addr()?;
        tokio::spawn(axum::serve(listener, crate::api::router(self.clone(), tokens)).into_future());
        Ok(bound)
    }

    pub fn correlate(&self, findings: &[Finding], position: Option<&str>) -> Result<(), StoreError> {
        self.with(|correlator| correlator.apply(findings, position).map(|alerts| count(&alerts)))
    }

    /// Gives alerts a moment to be printed before the process ends. The next one prints any that are left.
    pub fn finish_printing(&self) {
        let unprinted = |correlator: &mut Correlator| correlator.next_parcel(STDOUT).is_ok_and(|next| next.is_some());
        drop(self.changed.wait_timeout_while(lock(&self.correlator), Duration::from_secs(2), unprinted));
    }

    /// Runs something on the correlator at the present time, and passes on whatever came of it.
    pub fn with<T>(&self, work: impl FnOnce(&mut Correlator) -> Result<T, StoreError>) -> Result<T, StoreError> {
        let mut correlator = lock(&self.correlator);
        let changes = correlator.database.total_changes();
        let outcome = correlator.set_clock(now()).and_then(|()| work(&mut correlator));
        count(&correlator.take_alerts());
        if correlator.database.total_changes() != changes {
            self.changed.notify_all();
        }
        outcome
    }

    pub(crate) fn take_events(&self, mut events: Vec<Event>) -> Result<(), StoreError> {
        let hunter = lock(&self.hunter).clone();
        events.iter_mut().for_each(|event| hunter.enrich(event));
        self.with(|correlator| correlator.take_events(&events))?;
        self.workbench.as_ref().map_or(Ok(()), |workbench| workbench.queue(self, &events))
    }

    pub(crate) fn host_view(&self, host: Host) -> anyhow::Result<Option<HostView>> {
        Ok(if let Answer::Host(view) = self.upstream.ask(Question::Host(host))? { view } else { None })
    }

    pub(crate) fn status(&self) -> Result<Status, StoreError> {
        let mut status = Status { tenant: self.tenant.clone(), feeds: lock(&self.feeds).clone(), ..Status::default() };
        match self.upstream.ask(Question::Status) {
            Ok(Answer::Status(detector)) => status.detector = Some(detector),
            other => status.problems.extend(other.err().map(|error| error.to_string())),
        }
        match self.upstream.collectors() {
            Ok(collectors) => status.collectors = collectors,
            Err(error) => status.problems.push(error.to_string()),
        }
        status.campaigns = self.with(|correlator| correlator.counts())?;
        status.outputs = self.outputs()?;
        Ok(status)
    }

    fn outputs(&self) -> Result<BTreeMap<String, Health>, StoreError> {
        let mut outputs = lock(&self.outputs).clone();
        for (name, count) in self.with(|correlator| correlator.waiting())? {
            let orphan = !matches!(name.as_str(), GRAPH | SOAR | STDOUT | ATTRIBUTION | VIRUSTOTAL);
            let problem = orphan.then(|| "no output has this name now; its alerts wait for one that has".to_owned());
            outputs.entry(name).or_insert(Health { problem, ..Health::default() }).count = count;
        }
        Ok(outputs)
    }

    fn spawn(self: &Arc<Self>, work: impl FnOnce(&Self) + Send + 'static) -> std::io::Result<()> {
        let desk = self.clone();
        thread::Builder::new().name("desk".into()).spawn(move || work(&desk)).map(drop)
    }

    fn keep_house(&self) {
        let (mut since, mut pruned) = (None, None::<Instant>);
        loop {
            thread::sleep(HUNT_INTERVAL);
            since = since.filter(|_| !self.hunt_afresh.swap(false, Ordering::SeqCst));
            let mut round = || {
                for (name, health) in self.outputs()? {
                    metrics::gauge!("spoor_correlation_outbox_messages", "output" => name).set(health.count as f64);
                }
                if pruned.is_none_or(|at| at.elapsed() > PRUNE_INTERVAL) {
                    pruned = Some(Instant::now());
                    let dropped = self.with(Correlator::prune)?;
                    metrics::counter!("spoor_correlation_outbox_dropped_total").increment(dropped as u64);
                }
                let hunter = lock(&self.hunter).clone();
                if !hunter.is_empty() {
                    let (events, next) = hunter.hunt(since, |question| self.upstream.ask(question))?;
                    self.with(|correlator| correlator.take_events(&events))?;
                    since = next;
                }
                anyhow::Ok(())
            };
            if let Err(error) = round() {
                tracing::warn!(error = format!("{error:#}"), "cannot match intelligence or tidy up; will try again");
            }
        }
    }
}

fn count(alerts: &[spoor_alerts::Alert]) {
    metrics::counter!("spoor_correlation_alerts_total").increment(alerts.len() as u64);
}

/// Records how an attempt ended, and logs each new kind of failure once.
fn note(healths: &Mutex<BTreeMap<String, Health>>, name: &str, problem: Option<String>) {
    let mut healths = lock(healths);
    let health = healths.entry(name.to_owned()).or_default();
    match &problem {
        None => health.last_success = Some(now()),
        Some(problem) if health.problem.as_ref() != Some(problem) => tracing::warn!(name, problem, "will try again"),
        Some(_) => {}
    }
    health.problem = problem;
}
