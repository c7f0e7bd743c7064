//! The four services as processes, with a nats-server of their own.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader},
    net::{SocketAddr, TcpListener},
    process::Stdio,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use spoor_alerts::Alert;
use spoor_bus::testing::NatsServer;
use spoor_detector::STEP_SECONDS;
use spoor_findings::DetectorStatus;
use spoor_ingest::live::now;
use spoor_process::report::Report;
use spoor_records::{Flow, Time};
use tempfile::TempDir;

use crate::{
    sender::Sender,
    traffic::ending_at,
    usage::{Running, cpu_seconds, peak_mebibytes, spoor},
};

pub const TRUSTING: &str = r#"{"trustTimestamps": true}"#;
/// After [`Tenant::teach`], a step ends this soon, so that even a short measurement has a sweep in it.
const SECONDS_TO_SWEEP: i64 = 20;

pub fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

/// Follows no redirect, and leaves the status to the caller.
pub fn http() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false).build().into()
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(120), "timed out waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

pub fn wait_until_ready(monitor: SocketAddr) {
    let is_ready = || http().get(format!("http://{monitor}/readyz")).call().is_ok_and(|reply| reply.status() == 200);
    wait_until("it is ready", is_ready);
}

pub struct Tenant {
    processes: BTreeMap<&'static str, (Running, SocketAddr)>,
    nats: NatsServer,
    /// Also holds the Secrets.
    pub state: TempDir,
    inference: SocketAddr,
    agent: ureq::Agent,
    printer: mpsc::Sender<(Instant, Alert)>,
    /// Each with the moment at which correlation printed it, which it does once the alert is stored.
    pub alerts: mpsc::Receiver<(Instant, Alert)>,
    pub collector: SocketAddr,
    pub http: SocketAddr,
    pub sender: Sender,
}

impl Tenant {
    /// With no service running.
    pub fn empty() -> Self {
        let ((printer, alerts), collector) = (mpsc::channel(), free_address());
        Self {
            processes: BTreeMap::new(),
            nats: NatsServer::start(),
            state: TempDir::new().unwrap(),
            inference: free_address(),
            http: free_address(),
            agent: http(),
            sender: Sender::new(collector),
            printer,
            alerts,
            collector,
        }
    }

    pub fn start() -> Self {
        let mut tenant = Self::empty();
        tenant.launch("ingest", TRUSTING);
        ["inference", "graph", "correlation"].into_iter().for_each(|service| tenant.launch(service, "{}"));
        tenant
    }

    /// Kills the service first, if it is running.
    pub fn launch(&mut self, service: &'static str, settings: &str) {
        self.processes.remove(service);
        let monitor = free_address();
        let mut command = spoor(&["serve", service, "--log-level=error", "--monitor", &monitor.to_string()]);
        command.args((service == "ingest").then_some("--create-streams")).env("SPOOR_STATE", self.state.path()).envs([
            ("SPOOR_SETTINGS", settings.to_owned()),
            ("SPOOR_NATS_URL", self.nats.url()),
            ("SPOOR_SECRETS", self.state.path().display().to_string()),
            ("SPOOR_HTTP", self.http.to_string()),
            ("SPOOR_UDP", self.collector.to_string()),
            ("SPOOR_LISTEN", self.inference.to_string()),
            ("SPOOR_INFERENCE", self.inference.to_string()),
        ]);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let (lines, printer) = (BufReader::new(child.stdout.take().unwrap()).lines(), self.printer.clone());
        let stamp = |line: String| (Instant::now(), serde_json::from_str(&line).unwrap());
        thread::spawn(move || lines.map_while(Result::ok).all(|line| printer.send(stamp(line)).is_ok()));
        self.processes.insert(service, (Running(child), monitor));
        wait_until_ready(monitor);
    }

    pub fn stop(&mut self, service: &str) {
        self.processes.remove(service).unwrap().0.stop();
    }

    pub fn report(&self, service: &str) -> Report {
        let reply = self.agent.get(format!("http://{}/status", self.processes[service].1)).call();
        serde_json::from_slice(&reply.unwrap().body_mut().read_to_vec().unwrap()).unwrap()
    }

    pub fn status(&self) -> DetectorStatus {
        self.report("graph").graph.unwrap().detector
    }

    /// Of each service.
    pub fn cpu_seconds(&self) -> BTreeMap<&'static str, f64> {
        self.processes.iter().map(|(&service, (running, _))| (service, cpu_seconds(running.0.id()))).collect()
    }

    pub fn peak_mebibytes(&self, service: &str) -> u64 {
        peak_mebibytes(self.processes[service].0.0.id()).unwrap()
    }

    /// Sends flows as they are, as fast as they are taken, and waits until the graph has them all.
    pub fn feed(&mut self, flows: impl Iterator<Item = Flow>) {
        const BURST: u64 = 20_000;
        let stored = |tenant: &Self| tenant.report("ingest").ingest.unwrap().flows;
        let uncounted = self.sender.sent - stored(self);
        for flow in flows {
            self.sender.push(&flow);
            if self.sender.sent.is_multiple_of(BURST) {
                let has_room = || {
                    self.sender.sent - uncounted - stored(self) < 2 * BURST
                        && self.sender.sent - self.status().flows < 50 * BURST
                };
                wait_until("the flows so far are taken", has_room);
            }
        }
        self.sender.flush();
        wait_until("the graph has every flow", || self.status().flows == self.sender.sent);
    }

    /// Feeds the tenant its past, moved so that it ends shortly before a step does, and before the present.
    pub fn teach(&mut self, history: &[Flow]) {
        let end = now().plus_seconds(-SECONDS_TO_SWEEP).0 - now().0 % (STEP_SECONDS * Time::MICROS_PER_SECOND);
        let shift = end - history.last().unwrap().end().0;
        self.feed(history.iter().map(|&flow| ending_at(flow, Time(flow.end().0 + shift))));
    }
}

/// Each service's share of a core since `before`, as text, and the sum.
pub fn load(tenant: &Tenant, before: &BTreeMap<&'static str, f64>, span: Duration) -> (String, f64) {
    let share = |(service, seconds)| (service, 100.0 * (seconds - before[service]) / span.as_secs_f64());
    let shares: Vec<(&str, f64)> = tenant.cpu_seconds().into_iter().map(share).collect();
    let total: f64 = shares.iter().map(|(_, percent)| percent).sum();
    let decimals = if total < 10.0 { 2 } else { 0 };
    let parts: Vec<_> = shares.iter().map(|(service, percent)| format!("{service} {percent:.decimals$}%")).collect();
    (parts.join(", "), total)
}
