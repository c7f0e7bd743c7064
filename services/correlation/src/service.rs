//! The correlation service on its own: reads the findings stream, and writes each alert as a line of JSON.

use std::io::Write;

use anyhow::Context as _;
use spoor_runtime::{
    Context, StateOptions,
    bus::{Bus, BusOptions, Delivery, Role, layout},
    report::{CorrelationReport, Report},
    telemetry::continue_trace,
};
use spoor_types::Finding;
use tokio::{runtime::Handle, sync::watch};

use crate::Correlator;

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// The tenant's name, which every alert carries.
    #[arg(long, env = "SPOOR_TENANT", value_name = "NAME", default_value = "default")]
    pub tenant: String,
    #[command(flatten)]
    pub state: StateOptions,
    #[command(flatten)]
    pub bus: BusOptions,
}

pub async fn run(options: Options, mut alerts: impl Write + Send + 'static, context: Context) -> anyhow::Result<()> {
    let _lock = options.state.lock("correlation")?;
    let database = options.state.state.join("campaigns.sqlite");
    let mut correlator =
        Correlator::open(&database, &options.tenant).with_context(|| database.display().to_string())?;
    let position = correlator.position()?.map(|text| serde_json::from_str(&text)).transpose()?;
    let bus = Bus::connect(&options.bus, Role::Correlation).await?;
    let mut reader = bus.read(layout::FINDINGS, position);

    let (progress, latest) =
        watch::channel(CorrelationReport { open_campaigns: correlator.open_campaigns()?, ..Default::default() });
    let Context { shutdown, monitor } = context;
    monitor.report_with(move || Report {
        bus_problem: bus.problem(),
        correlation: Some(latest.borrow().clone()),
        ..Default::default()
    });
    monitor.set_ready(true);

    let runtime = Handle::current();
    let work = move || {
        while let Some(delivery) = runtime.block_on(shutdown.run_until_cancelled(reader.next())) {
            progress.send_modify(|report| report.recently_evicted = reader.recently_evicted());
            let Some(delivery) = delivery else { continue };
            apply(&mut correlator, &delivery, &mut alerts)?;
            let open_campaigns = correlator.open_campaigns()?;
            metrics::gauge!("spoor_correlation_open_campaigns").set(open_campaigns as f64);
            progress.send_modify(|report| (report.open_campaigns, report.backlog) = (open_campaigns, delivery.backlog));
        }
        Ok(())
    };
    tokio::task::spawn_blocking(work).await?
}

fn apply(correlator: &mut Correlator, delivery: &Delivery, alerts: &mut impl Write) -> anyhow::Result<()> {
    let span = tracing::info_span!("correlate", sequence = delivery.position.sequence);
    continue_trace(&span, delivery.trace.as_deref());
    let _entered = span.enter();
    let finding = serde_json::from_slice::<Finding>(&delivery.payload).inspect_err(|error| delivery.skip(error)).ok();
    for alert in correlator.apply(finding.as_slice(), Some(&serde_json::to_string(&delivery.position)?))? {
        // One write, so that a reader never sees half a line.
        alerts.write_all((serde_json::to_string(&alert)? + "\n").as_bytes()).context("cannot write an alert")?;
        metrics::counter!("spoor_correlation_alerts_total").increment(1);
    }
    Ok(())
}
