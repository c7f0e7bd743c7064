//! The ingest service: live inputs in, the tenant's flow stream out.

mod templates;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use spoor_runtime::{
    Context, Settings,
    bus::{Bus, BusOptions, Outgoing, Role},
    report::{IngestReport, Report, Silence},
};
use spoor_types::{IngestSettings, Time};

use crate::live::{self, Collector, Payload, SILENCE_SECONDS, UdpOptions, lock};

/// The longest that a flow waits for others to share its message.
const LINGER: Duration = Duration::from_millis(5);
/// After SIGTERM, for how long the queue may wait for NATS.
const GRACE: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub udp: UdpOptions,
    #[command(flatten)]
    pub settings: Settings,
    #[command(flatten)]
    pub bus: BusOptions,
}

/// What JetStream has acknowledged.
#[derive(Clone, Copy, Default)]
struct Stored {
    flows: u64,
    last: Option<Time>,
}

pub async fn run(options: Options, context: Context) -> anyhow::Result<()> {
    let settings: IngestSettings = options.settings.parse()?;
    let collector = Collector::bind(&options.udp, &settings)?;
    let bus = Bus::connect(&options.bus, Role::Ingest).await?;
    let stored = Arc::<Mutex<Stored>>::default();
    context.monitor.report_with({
        let (collector, bus, stored) = (collector.clone(), bus.clone(), stored.clone());
        move || report(&collector, bus.problem(), *lock(&stored))
    });
    context.monitor.set_ready(true);

    let work =
        async { tokio::try_join!(collector.clone().run(context.shutdown.clone()), publish(&collector, &bus, &stored)) };
    let out_of_time = async {
        context.shutdown.cancelled().await;
        context.monitor.set_ready(false);
        tokio::time::sleep(GRACE).await;
    };

    let _stop_receiving = context.shutdown.clone().drop_guard();
    tokio::select! {
        outcome = work => outcome?,
        never = templates::share(&collector, &bus) => match never {},
        () = out_of_time => anyhow::bail!("NATS is away, so {} bytes of flows are lost", collector.queue.health().bytes),
    };
    templates::save_last(&collector, &bus).await;
    Ok(())
}

/// One message at a time, so that the stream has the order of the queue.
async fn publish(collector: &Collector, bus: &Bus, stored: &Mutex<Stored>) -> anyhow::Result<()> {
    let flows_total = metrics::counter!("spoor_ingest_flows_total");
    while let Some(entry) = collector.queue.next(LINGER).await {
        let (flows, message) = match entry.payload {
            Payload::Flows(batch) => (batch.len() as u64, Outgoing::flows(entry.id, batch)),
            Payload::Tick(time) => (0, Outgoing::tick(time)),
        };
        bus.publish(&message).await?;
        if flows > 0 {
            flows_total.increment(flows);
            let mut stored = lock(stored);
            *stored = Stored { flows: stored.flows + flows, last: Some(live::now()) };
        }
    }
    Ok(())
}

fn report(collector: &Collector, bus_problem: Option<String>, stored: Stored) -> Report {
    let (health, now) = (collector.health(), live::now());
    let silent = stored.last.is_none_or(|last| last.plus_seconds(SILENCE_SECONDS) < now);
    let silence = silent.then(|| match &bus_problem {
        Some(problem) if health.queue.flows > stored.flows => Silence {
            reason: "StreamUnavailable".into(),
            message: format!("Flows come, but cannot be stored: {problem}."),
        },
        _ => health.explain_silence(now),
    });
    let ingest = IngestReport { flows: stored.flows, silence, detail: serde_json::json!(health) };
    Report { bus_problem, ingest: Some(ingest), ..Report::default() }
}
