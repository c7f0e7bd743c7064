//! Probes, metrics and the status report, over plain HTTP.

use std::{
    net::SocketAddr,
    sync::{
        Arc, Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::Context as _;
use axum::{
    Json, Router,
    extract::{RawQuery, State},
    http::StatusCode,
    routing::get,
};
use metrics_exporter_prometheus::PrometheusHandle;

use crate::report::Report;

/// A consumer that has spent this long on one message is stuck, whatever it is waiting for.
const STUCK_AFTER: Duration = Duration::from_secs(60);
/// Asks `/healthz` only whether the process answers. A restart gives no room on a disk, and takes the console away.
const LIVENESS_QUERY: &str = "probe=liveness";

type Reporter = Box<dyn Fn() -> Report + Send + Sync>;

/// What a service tells the kubelet and the operator about itself.
#[derive(Clone, Default)]
pub struct Monitor {
    ready: Arc<AtomicBool>,
    reporter: Arc<OnceLock<Reporter>>,
    problems: Arc<Mutex<Problems>>,
}

#[derive(Default)]
struct Problems {
    storage: Option<String>,
    blocked: Option<String>,
    set_aside: Option<String>,
    message_begun: Option<Instant>,
}

impl Monitor {
    /// Ready means "send me work". A service that can buffer stays ready while NATS is away, and says so in its report.
    pub fn set_ready(&self, ready: bool) {
        self.ready.store(ready, Ordering::Relaxed);
    }

    pub fn is_ready(&self) -> bool {
        self.ready.load(Ordering::Relaxed)
    }

    /// Sets, once, what `/status` answers. It is called for each request, so it must not wait.
    pub fn report_with(&self, reporter: impl Fn() -> Report + Send + Sync + 'static) {
        self.reporter.get_or_init(|| Box::new(reporter));
    }

    pub fn set_storage_problem(&self, problem: Option<&str>) {
        self.problems().storage = problem.map(str::to_owned);
    }

    /// Says why the service cannot get past the input in hand. It is unhealthy meanwhile. Each reason is logged once.
    pub fn set_blocked(&self, reason: Option<&str>) {
        let before = std::mem::replace(&mut self.problems().blocked, reason.map(str::to_owned));
        if reason.is_some() && reason != before.as_deref() {
            tracing::error!(reason, "waiting");
        }
    }

    /// Says that messages have been set aside. The service is still healthy, since it has gone on with the rest.
    pub fn set_messages_set_aside(&self, problem: Option<String>) {
        self.problems().set_aside = problem;
    }

    /// Does the work on one message, and notices if that takes too long.
    pub fn watch<T>(&self, work: impl FnOnce() -> T) -> T {
        self.problems().message_begun = Some(Instant::now());
        let outcome = work();
        self.problems().message_begun = None;
        outcome
    }

    /// Why the service is not getting on with its input.
    pub fn stuck(&self) -> Option<String> {
        let problems = self.problems();
        let is_slow = problems.message_begun.is_some_and(|begun| begun.elapsed() >= STUCK_AFTER);
        let slow = is_slow.then(|| format!("one message has taken over {} seconds", STUCK_AFTER.as_secs()));
        problems.blocked.clone().or(slow)
    }

    pub fn report(&self) -> Report {
        let stream_problem = self.stuck().or_else(|| self.problems().set_aside.clone());
        let storage_problem = self.problems().storage.clone();
        Report { storage_problem, stream_problem, ..self.reporter.get().map(|reporter| reporter()).unwrap_or_default() }
    }

    fn problems(&self) -> MutexGuard<'_, Problems> {
        self.problems.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) async fn serve(&self, address: SocketAddr, metrics: PrometheusHandle) -> anyhow::Result<()> {
        let listener = tokio::net::TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on {address} for probes; choose another with --monitor"))?;
        let readiness = async |State(monitor): State<Self>| {
            if monitor.is_ready() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
        };
        let routes = Router::new()
            .route("/healthz", get(health))
            .route("/readyz", get(readiness))
            .route("/status", get(async |State(monitor): State<Self>| Json(monitor.report())))
            .route("/metrics", get(move || std::future::ready(metrics.render())))
            .with_state(self.clone());
        tokio::spawn(spoor_http_server::serve(listener, routes));
        Ok(())
    }
}

async fn health(State(monitor): State<Monitor>, RawQuery(query): RawQuery) -> (StatusCode, String) {
    match monitor.stuck() {
        Some(reason) if query.as_deref() != Some(LIVENESS_QUERY) => (StatusCode::SERVICE_UNAVAILABLE, reason),
        _ => (StatusCode::OK, String::new()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_that_never_ends_counts_as_stuck_until_it_does() {
        let monitor = Monitor::default();
        monitor.watch(|| {
            assert_eq!(monitor.stuck(), None);
            monitor.problems().message_begun = Instant::now().checked_sub(STUCK_AFTER);
            assert!(monitor.report().stream_problem.unwrap().contains("60 seconds"));
        });
        assert_eq!(monitor.stuck(), None);
    }
}
