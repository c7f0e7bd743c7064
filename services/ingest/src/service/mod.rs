//! The ingest service: live inputs in, the tenant's flow stream out.

mod forwarders;
mod http;
mod publisher;
mod sources;
mod status;
mod templates;

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use spoor_bus::{Bus, BusOptions, Role};
use spoor_process::{Context, Settings};
use spoor_settings::{IngestSettings, KafkaInput};
use tokio::task::JoinSet;

use self::{forwarders::Forwarders, status::Status};
use crate::live::{Collector, KafkaHealth, UdpOptions, listen_address};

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
    let mut publisher = JoinSet::from_iter([publisher::publish(status.clone(), context.shutdown.clone())]);
    let publishing = async {
        match publisher.join_next().await {
            Some(outcome) => outcome?,
            None => Ok(()),
        }
    };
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
        never = sources::share(&collector, &bus) => match never {},
        () = out_of_time => anyhow::bail!("gave up waiting for NATS or Kafka, with {} bytes of flows unsent", collector.queue.health().bytes),
    };
    servers.shutdown().await;
    let ((), shared) = tokio::join!(templates::save_last(&collector, &bus), sources::exchange(&collector, &bus));
    if let Err(error) = shared {
        tracing::warn!(%error, "could not save the sources' latest rhythms");
    }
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
    let health = reader.health.clone();
    let collector = collector.clone();
    let shutdown = context.shutdown.clone();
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
