//! The life of a service's process: its runtime, telemetry, probes and signals.

use std::{io::Write, net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::Context as _;
use rustix::{
    fs::Mode,
    process::{Resource, Rlimit, getrlimit, setrlimit, umask},
};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use spoor_settings::SecretRef;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::{monitor::Monitor, stderr::Stderr, telemetry::Telemetry};

/// Where every process serves its probes, metrics and status.
pub const MONITOR_PORT: u16 = 9090;
/// Holds the Secrets that settings refer to, as `NAME/KEY`.
pub const SECRETS_DIRECTORY: &str = "/run/spoor/secrets";

/// The options that every long-running process takes.
#[derive(Clone, Debug, clap::Args)]
pub struct ProcessOptions {
    /// Where to serve /healthz, /readyz, /metrics and /status.
    #[arg(long, env = "SPOOR_MONITOR", value_name = "ADDRESS", default_value = "127.0.0.1:9090")]
    pub monitor: SocketAddr,
    /// The least severe messages to log: error, warn, info, debug or trace.
    #[arg(long, env = "SPOOR_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    pub log_level: tracing::Level,
}

/// A service's settings, as the operator hands them over.
#[derive(Clone, Debug, clap::Args)]
pub struct Settings {
    /// This service's section of a TenantDetector's spec, as JSON.
    #[arg(long = "settings", env = "SPOOR_SETTINGS", value_name = "JSON", default_value = "{}")]
    pub json: String,
    /// The directory that holds the Secrets that the settings refer to, as NAME/KEY.
    #[arg(long, env = "SPOOR_SECRETS", value_name = "DIR", default_value = SECRETS_DIRECTORY)]
    pub secrets: PathBuf,
}

impl Settings {
    /// During a rollout the operator may be of a later release, so a setting that this one lacks is passed over.
    pub fn parse<T: DeserializeOwned + JsonSchema>(&self) -> anyhow::Result<T> {
        let parsed = spoor_settings::check::parse_leniently(&self.json);
        let (settings, unknown_keys) = parsed.map_err(anyhow::Error::msg).context("cannot read --settings")?;
        for problem in unknown_keys {
            tracing::warn!(problem, "passed over a setting");
        }
        Ok(settings)
    }

    /// The file that holds a Secret's value. The operator restarts the service when the value changes.
    pub fn secret_path(&self, secret: &SecretRef) -> PathBuf {
        secret.path_in(&self.secrets)
    }
}

/// What a running service is given. Tests make their own with `Context::default()`.
#[derive(Clone, Default)]
pub struct Context {
    /// Cancelled on SIGTERM or SIGINT. The service then finishes its work and returns.
    pub shutdown: CancellationToken,
    pub monitor: Monitor,
}

/// Runs a service to its end, with JSON logs on standard error, traces, probes and metrics.
pub fn run<F>(name: &'static str, options: &ProcessOptions, service: impl FnOnce(Context) -> F) -> anyhow::Result<()>
where
    F: Future<Output = anyhow::Result<()>>,
{
    Stderr::detach()?;
    // All that a service writes is state.
    umask(Mode::RWXG | Mode::RWXO);
    allow_all_descriptors();
    // Heavy work has threads of its own, and a worker for each core of a large node would only cost memory.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let telemetry = runtime.block_on(async { Telemetry::start(name, options.log_level) })?;
    let outcome = runtime.block_on(async {
        let context = Context::default();
        cancel_on_signal(context.shutdown.clone())?;
        context.monitor.serve(options.monitor, telemetry.metrics()).await?;
        tracing::info!(service = name, version = env!("CARGO_PKG_VERSION"), "starting");
        service(context).await
    });
    telemetry.flush();
    runtime.shutdown_timeout(Duration::from_secs(1));
    _ = Stderr.flush();
    outcome
}

/// The usual soft limit of 1,024 is there for programs that use `select`. Listeners keep within whatever it is.
fn allow_all_descriptors() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

fn cancel_on_signal(shutdown: CancellationToken) -> std::io::Result<()> {
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signal, shutdown) = (signal(kind)?, shutdown.clone());
        tokio::spawn(async move {
            signal.recv().await;
            tracing::info!("shutting down");
            shutdown.cancel();
        });
    }
    Ok(())
}
