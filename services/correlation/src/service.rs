//! The correlation service on its own: it reads the findings stream, and reaches the graph through NATS.

use std::{io::Write, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::Context as _;
use spoor_bus::{Bus, BusOptions, Delivery, Outgoing, Role, layout};
use spoor_correlator::{Correlator, DATABASE, Notice};
use spoor_findings::{
    Finding,
    question::{Answer, Question},
};
use spoor_http::{Egress, EgressPolicy};
use spoor_process::{
    Context, Monitor, Settings, StateOptions,
    report::{CorrelationReport, IngestReport, Report},
    telemetry::continue_trace,
};
use spoor_settings::CorrelationSettings;
use tokio::{runtime::Handle, sync::watch};

use crate::{CorrelationService, ServiceOptions, Tokens, Upstream, unstored::report_storage_failure};

const PATIENCE: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// The tenant's name, which every alert carries.
    #[arg(long, env = "SPOOR_TENANT", value_name = "NAME", default_value = "default")]
    pub tenant: String,
    /// The tenant's Kubernetes namespace, which tells its alerts and requests from those of a namesake.
    #[arg(long, env = "SPOOR_NAMESPACE", value_name = "NAME")]
    pub namespace: Option<String>,
    /// Where to serve the API and the console. Without it they are not served.
    #[arg(long, env = "SPOOR_API", value_name = "ADDRESS")]
    pub api: Option<SocketAddr>,
    /// A directory with read.token, triage.token and events.token, for scopes that the settings give no tokens.
    #[arg(long, env = "SPOOR_TOKENS", value_name = "DIR")]
    pub tokens: Option<PathBuf>,
    /// Where outputs and feeds may lead, as JSON. The operator sets it from the chart's `outbound`.
    #[arg(long, env = "SPOOR_OUTBOUND", value_name = "JSON", default_value = "{}")]
    pub outbound: String,
    /// What the pod's NetworkPolicy lets out, as JSON. The operator sets it.
    #[arg(long, env = "SPOOR_OPEN_PATHS", value_name = "JSON")]
    pub open_paths: Option<String>,
    #[command(flatten)]
    pub settings: Settings,
    #[command(flatten)]
    pub state: StateOptions,
    #[command(flatten)]
    pub bus: BusOptions,
}

/// The other services, behind NATS.
struct Remote {
    bus: Bus,
    runtime: Handle,
}

impl Upstream for Remote {
    fn ask(&self, question: Question) -> anyhow::Result<Answer> {
        self.runtime.block_on(self.bus.ask_graph(&question, PATIENCE))
    }

    fn tell(&self, id: &str, notice: &Notice) -> anyhow::Result<()> {
        let message = match notice {
            Notice::Verdict(verdict) => Outgoing::verdict(id.to_owned(), verdict)?,
            Notice::Lease(lease) => Outgoing::lease(id.to_owned(), lease)?,
        };
        self.runtime.block_on(self.bus.try_publish(&message))?;
        Ok(())
    }

    fn collectors(&self) -> anyhow::Result<Vec<IngestReport>> {
        self.runtime.block_on(self.bus.ask_collectors(PATIENCE))
    }
}

pub async fn run(options: Options, alerts: impl Write + Send + 'static, context: Context) -> anyhow::Result<()> {
    let Context { shutdown, monitor } = context;
    let state = options.state.state;
    let _lock = spoor_process::lock_state(&state, "correlation")?;
    let database = state.join(DATABASE);
    let correlator = Correlator::open(&database, &options.tenant).with_context(|| database.display().to_string())?;
    let correlator = correlator.in_namespace(options.namespace);
    let position = correlator.position()?.map(|text| serde_json::from_str(&text)).transpose()?;
    let (progress, latest) =
        watch::channel(CorrelationReport { open_campaigns: correlator.open_campaigns()?, ..Default::default() });
    let bus = Bus::connect(&options.bus, Role::Correlation).await?;
    let mut reader = bus.read(layout::FINDINGS, position);

    let settings: CorrelationSettings = options.settings.parse()?;
    let egress =
        Egress { policy: policy(&options.outbound, options.open_paths.as_deref())?, secrets: options.settings.secrets };
    let tokens = Tokens::new(&settings.api, &egress, options.tokens.as_deref());
    let runtime = Handle::current();
    let upstream = Arc::new(Remote { bus: bus.clone(), runtime: runtime.clone() });
    let alerts = Box::new(alerts);
    let service = CorrelationService::start(
        correlator,
        upstream,
        ServiceOptions {
            settings,
            egress,
            state,
            intelligence: Vec::new(),
            may_read_files: false,
            alerts,
            monitor: monitor.clone(),
        },
    )?;
    if let Some(address) = options.api {
        service.serve(address, tokens).await?;
    }

    let reported = service.clone();
    monitor.report_with(move || {
        let failing_outputs = Some(reported.failing_outputs());
        let correlation = Some(CorrelationReport { failing_outputs, ..latest.borrow().clone() });
        Report { bus_problem: bus.problem(), correlation, ..Default::default() }
    });
    monitor.set_ready(true);

    let work = move || {
        while let Some(delivery) = runtime.block_on(shutdown.run_until_cancelled(reader.next())) {
            if let Some(delivery) = &delivery {
                progress.send_modify(|report| report.backlog = delivery.backlog + 1);
                // A full disk may be given room, and this service may be upgraded to read a newer finding. Meanwhile
                // the findings wait in the stream, and the console still shows what is stored.
                while !shutdown.is_cancelled() && !monitor.watch(|| take(&service, delivery, &monitor)) {
                    std::thread::sleep(RETRY_PAUSE);
                }
            }
            // Verdicts and intelligence change the count too, so it is taken also when no finding came.
            let open_campaigns = service.open_campaigns().unwrap_or(progress.borrow().open_campaigns);
            metrics::gauge!("spoor_correlation_open_campaigns").set(open_campaigns as f64);
            progress.send_modify(|report| {
                report.open_campaigns = open_campaigns;
                report.backlog = delivery.map_or(0, |delivery| delivery.backlog);
                report.recently_evicted = reader.recently_evicted();
            });
        }
        service.finish();
    };
    Ok(tokio::task::spawn_blocking(work).await?)
}

/// The kubelet tells every pod where the API server is.
fn policy(json: &str, open_paths: Option<&str>) -> anyhow::Result<EgressPolicy> {
    let mut policy: EgressPolicy = serde_json::from_str(json).context("cannot read --outbound")?;
    policy.open_paths = open_paths.map(serde_json::from_str).transpose().context("cannot read --open-paths")?;
    if let Ok(api_server) = std::env::var("KUBERNETES_SERVICE_HOST") {
        policy.deny.extend(spoor_settings::parse_range(&api_server).ok());
    }
    Ok(policy)
}

/// Returns whether the message has been dealt with. If not, the monitor knows why.
fn take(service: &CorrelationService, delivery: &Delivery, monitor: &Monitor) -> bool {
    // Matches whose alerts have gone out must be stored first, or those alerts would come out differently.
    if service.keeps_findings() {
        return false;
    }
    let span = tracing::info_span!("correlate", sequence = delivery.position.sequence);
    continue_trace(&span, delivery.trace.as_deref());
    let _entered = span.enter();
    let correlate =
        |findings: &[Finding]| service.correlate(findings, Some(&serde_json::to_string(&delivery.position)?));
    let stored = match delivery.finding() {
        Ok(finding) => correlate(&[finding]),
        Err(error) if error.is_newer() => {
            monitor.set_blocked(Some(&error.to_string()));
            return false;
        }
        Err(error) => {
            let set_aside = service.set_aside(&delivery.payload, &error).and_then(|()| correlate(&[]));
            set_aside.inspect(|()| delivery.count_as_damaged(&error))
        }
    };
    report_storage_failure(monitor, stored.as_ref().err());
    stored.is_ok()
}
