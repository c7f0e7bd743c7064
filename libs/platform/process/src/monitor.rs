//! Probes, metrics and the status report, over plain HTTP.

use std::{
    net::SocketAddr,
    sync::{
        Arc, Mutex, OnceLock, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use anyhow::Context as _;
use axum::{Json, Router, extract::State, http::StatusCode, routing::get};
use metrics_exporter_prometheus::PrometheusHandle;

use crate::report::Report;

type Reporter = Box<dyn Fn() -> Report + Send + Sync>;

/// What a service tells the kubelet and the operator about itself.
#[derive(Clone, Default)]
pub struct Monitor {
    ready: Arc<AtomicBool>,
    reporter: Arc<OnceLock<Reporter>>,
    storage_problem: Arc<Mutex<Option<String>>>,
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
        *self.storage_problem.lock().unwrap_or_else(PoisonError::into_inner) = problem.map(str::to_owned);
    }

    pub fn report(&self) -> Report {
        let storage_problem = self.storage_problem.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Report { storage_problem, ..self.reporter.get().map(|reporter| reporter()).unwrap_or_default() }
    }

    pub(crate) async fn serve(&self, address: SocketAddr, metrics: PrometheusHandle) -> anyhow::Result<()> {
        let listener = tokio::net::TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on {address} for probes; choose another with --monitor"))?;
        let readiness = async |State(monitor): State<Self>| {
            if monitor.is_ready() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
        };
        let routes = Router::new()
            .route("/healthz", get(async || StatusCode::OK))
            .route("/readyz", get(readiness))
            .route("/status", get(async |State(monitor): State<Self>| Json(monitor.report())))
            .route("/metrics", get(move || std::future::ready(metrics.render())))
            .with_state(self.clone());
        tokio::spawn(spoor_http_server::serve(listener, routes));
        Ok(())
    }
}
