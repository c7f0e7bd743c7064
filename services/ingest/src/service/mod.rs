//! The ingest service: live inputs in, the tenant's flow stream out.

mod http;
mod status;
mod templates;

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant},
};

use spoor_bus::{Bus, BusOptions, Outgoing, Role};
use spoor_process::{Context, Settings};
use spoor_settings::{IngestSettings, KafkaInput};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::{http::Forwarders, status::Status};
use crate::live::{Collector, KafkaHealth, Payload, UdpOptions, listen_address};

/// The longest that a flow waits for others to share its message.
const LINGER: Duration = Duration::from_millis(5);
/// The same after a whole second above [`BUSY_FLOWS_PER_SECOND`]. Each message costs several wake-ups, which at such
/// rates add up to more than the decoding. An exporter's short burst does not count, so it delays no alert.
const BUSY_LINGER: Duration = Duration::from_millis(20);
const BUSY_FLOWS_PER_SECOND: f64 = 100_000.0;
/// After SIGTERM, for how long the queue may wait for NATS.
const GRACE: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub udp: UdpOptions,
    /// Where to serve the HTTP input, if the settings have one: a port on every interface, or ADDRESS:PORT.
    #[arg(long, env = "SPOOR_HTTP", value_name = "PORT", default_value = "8080", value_parser = listen_address)]
    pub http: SocketAddr,
    #[command(flatten)]
    pub settings: Settings,
    #[command(flatten)]
    pub bus: BusOptions,
}

pub async fn run(options: Options, context: Context) -> anyhow::Result<()> {
    let settings: IngestSettings = options.settings.parse()?;
    let collector = Collector::bind(&options.udp, &settings)?;
    let bus = Bus::connect(&options.bus, Role::Ingest).await?;
    let _stop_inputs = context.shutdown.clone().drop_guard();
    let mut readers = JoinSet::new();
    let kafka =
        settings.kafka.iter().map(|input| start_kafka(input, &options.settings, &collector, &context, &mut readers));
    let status = Arc::new(Status {
        kafka: kafka.collect::<anyhow::Result<_>>()?,
        forwarders: Forwarders::new(bus.clone()),
        collector: collector.clone(),
        bus: bus.clone(),
        http: OnceLock::new(),
        stored: Mutex::default(),
    });
    let mut servers = JoinSet::new();
    if let Some(input) = &settings.http {
        let (address, serving) = http::start(options.http, input, &options.settings, status.clone())?;
        tracing::info!(%address, tls = input.tls.is_some(), "listening for HTTP");
        status.http.get_or_init(|| address);
        servers.spawn(serving);
    }
    context.monitor.report_with({
        let status = status.clone();
        move || status.report()
    });
    context.monitor.set_ready(true);

    // As a task, it shares a thread with the NATS connection instead of waking one for each message.
    let mut publisher = JoinSet::from_iter([publish(status.clone(), context.shutdown.clone())]);
    let publishing = async { publisher.join_next().await.unwrap_or(Ok(Ok(())))? };
    let work = async {
        tokio::try_join!(collector.clone().run(context.shutdown.clone()), publishing)?;
        readers.join_all().await;
        anyhow::Ok(())
    };
    let out_of_time = async {
        context.shutdown.cancelled().await;
        context.monitor.set_ready(false);
        tokio::time::sleep(GRACE).await;
    };
    let mut questions = bus.questions().await?;
    tokio::select! {
        outcome = questions.answer_as_ingest(work, || status.report().ingest.unwrap_or_default()) => outcome?,
        never = templates::share(&collector, &bus) => match never {},
        () = out_of_time => anyhow::bail!("gave up waiting for NATS or Kafka, with {} bytes of flows unsent", collector.queue.health().bytes),
    };
    servers.shutdown().await;
    templates::save_last(&collector, &bus).await;
    Ok(())
}

#[cfg(feature = "kafka")]
fn start_kafka(
    input: &KafkaInput,
    secrets: &Settings,
    collector: &Arc<Collector>,
    context: &Context,
    readers: &mut JoinSet<()>,
) -> anyhow::Result<Arc<Mutex<KafkaHealth>>> {
    let reader = crate::live::kafka::KafkaReader::new(input, secrets)?;
    let (health, collector, shutdown) = (reader.health.clone(), collector.clone(), context.shutdown.clone());
    readers.spawn_blocking(move || reader.run(&collector, &shutdown));
    Ok(health)
}

#[cfg(not(feature = "kafka"))]
fn start_kafka(
    _: &KafkaInput,
    _: &Settings,
    _: &Arc<Collector>,
    _: &Context,
    _: &mut JoinSet<()>,
) -> anyhow::Result<Arc<Mutex<KafkaHealth>>> {
    anyhow::bail!("this build has no Kafka client. Build it with `--features kafka`, as the container image is")
}

/// One message at a time, so that the stream has the order of the queue.
async fn publish(status: Arc<Status>, shutdown: CancellationToken) -> anyhow::Result<()> {
    let (mut linger, mut since, mut counted) = (LINGER, Instant::now(), 0);
    while let Some(entry) = status.collector.queue.next(linger).await {
        let (flows, message) = match entry.payload {
            Payload::Flows(batch) => (batch.len(), Outgoing::flows(entry.id, batch)),
            Payload::Backfill(batch) => (batch.len(), Outgoing::backfill(entry.id, batch)),
            Payload::Names(names) => (0, Outgoing::names(entry.id, &names)?),
            Payload::Tick(time) => {
                // The next flow or tick says as much, so a process that is stopping does not wait long to store this one.
                let tick = Outgoing::tick(time);
                if shutdown.run_until_cancelled(status.bus.publish(&tick)).await.transpose()?.is_none() {
                    status.bus.try_publish(&tick).await.ok();
                }
                continue;
            }
        };
        let stored = status.bus.publish(&message).await?;
        counted += flows;
        if let seconds @ 1.0.. = since.elapsed().as_secs_f64() {
            linger = if counted as f64 >= BUSY_FLOWS_PER_SECOND * seconds { BUSY_LINGER } else { LINGER };
            (since, counted) = (Instant::now(), 0);
        }
        status.count_stored(flows as u64, stored.duplicate);
        if let Some(receipt) = entry.stored {
            // The sender may have given up, and will then send the same again.
            let _ = receipt.send(());
        }
    }
    Ok(())
}
