use std::{
    fs, io,
    net::SocketAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, ensure};
use ipnet::IpNet;
use serde::Deserialize;
use spoor_correlation::ServiceOptions;
use spoor_engine::Engine;
use spoor_graph::CheckpointOptions;
use spoor_http::{Egress, EgressPolicy};
use spoor_inference::Precision;
use spoor_ingest::live::{Collector, UdpOptions};
use spoor_pipeline::Pipeline;
use spoor_process::ProcessOptions;
use spoor_settings::{CorrelationSettings, DetectionSettings, IngestSettings, parse_range};

use crate::{console, detection::load_model};

#[derive(clap::Args)]
pub struct Args {
    /// YAML with the `detection`, `ingest` and `correlation` sections of a TenantDetector's spec.
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Keeps what was learned, the campaigns and the generated tokens.
    #[arg(long, value_name = "DIR", default_value = "spoor-state")]
    state: PathBuf,
    /// Holds each secret that the configuration names, as the file NAME/KEY. [default: secrets, beside the configuration]
    #[arg(long, value_name = "DIR")]
    secrets: Option<PathBuf>,
    /// Where to serve the console and the API.
    #[arg(long, value_name = "ADDRESS", default_value = console::DEFAULT_ADDRESS)]
    api: SocketAddr,
    /// One of your own address ranges. May be repeated. [default: those of the last run, or else the private ones]
    #[arg(long, value_name = "CIDR", value_parser = parse_range, value_delimiter = ',')]
    internal: Vec<IpNet>,
    /// Move time by the records and not by the clock, for `spoor replay`.
    #[arg(long)]
    trust_timestamps: bool,
    /// STIX bundles, MISP events or plain lists, read again when they change. May be repeated.
    #[arg(long, value_name = "FILE|DIR")]
    intel: Vec<PathBuf>,
    /// Attribute the files in endpoint events with this model from `spoor malware train`, read again when it changes.
    #[arg(long, value_name = "DIR")]
    malware_model: Option<String>,
    /// VirusTotal reports to look their hashes up in, beside the model's own samples.
    #[arg(long, value_name = "FILE|DIR", requires = "malware_model")]
    malware_reports: Option<String>,
    /// Let outputs and feeds reach this loopback or link-local host or range. May be repeated.
    #[arg(long, value_name = "HOST|CIDR")]
    allow_outbound: Vec<String>,
    /// The name that alerts carry.
    #[arg(long, default_value = "local")]
    tenant: String,
    /// Weights from `spoor train`, in place of the built-in ones.
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    #[command(flatten)]
    precision: Precision,
    #[command(flatten)]
    udp: UdpOptions,
    #[command(flatten)]
    checkpoints: CheckpointOptions,
    #[command(flatten)]
    process: ProcessOptions,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    detection: DetectionSettings,
    ingest: IngestSettings,
    correlation: CorrelationSettings,
}

fn read_config(path: &Path) -> anyhow::Result<Config> {
    let config: Config = serde_saphyr::from_str::<Option<_>>(&fs::read_to_string(path)?)?.unwrap_or_default();
    let only_udp = config.ingest.http.is_none() && config.ingest.kafka.is_empty();
    ensure!(
        only_udp,
        "ingest.http and ingest.kafka acknowledge what they take, and so need `spoor serve ingest` with NATS"
    );
    Ok(config)
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let config = args.config.as_deref().map(|path| read_config(path).with_context(|| path.display().to_string()));
    let Config { mut detection, mut ingest, mut correlation } = config.transpose()?.unwrap_or_default();
    let names_ranges = !args.internal.is_empty() || detection.internal != DetectionSettings::default().internal;
    if !args.internal.is_empty() {
        detection.internal = args.internal;
    }
    ingest.trust_timestamps |= args.trust_timestamps;
    if let Some(model) = args.malware_model {
        let malware = correlation.malware.get_or_insert_default();
        malware.model = model;
        malware.reports = args.malware_reports.or(malware.reports.take());
    }
    for path in &args.intel {
        fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
    }
    let engine = Engine::with_bf16(load_model(args.model.as_deref())?, args.precision.bf16);
    let mut pipeline = Pipeline::new(detection, engine, &args.tenant, Some(&args.state))?;
    if !names_ranges {
        pipeline.keep_saved_ranges();
    }
    if let Some(damage) = pipeline.damage() {
        eprintln!("spoor: warning: {damage}");
    }
    let secrets = args.secrets.unwrap_or_else(|| args.config.unwrap_or_default().with_file_name("secrets"));
    let options = ServiceOptions {
        settings: correlation,
        egress: Egress { policy: EgressPolicy { allow: args.allow_outbound, ..EgressPolicy::default() }, secrets },
        state: args.state,
        intelligence: args.intel,
        may_read_files: true,
        alerts: Box::new(io::stdout()),
    };

    spoor_process::run("run", &args.process, async |context| {
        let _stop_receiving = context.shutdown.clone().drop_guard();
        let collector = Collector::bind(&args.udp, &ingest)?;
        let mut live = console::open(pipeline, Some(collector.clone()), options, args.api).await?;
        context.monitor.set_ready(true);
        let (runtime, source) = (tokio::runtime::Handle::current(), collector.clone());
        let detect = tokio::task::spawn_blocking(move || {
            while let Some(entry) = runtime.block_on(source.queue.next(Duration::from_millis(5))) {
                live.take(&entry.payload, args.checkpoints.interval())?;
            }
            live.stop()
        });
        tokio::try_join!(collector.run(context.shutdown.clone()), async { detect.await? }).map(drop)
    })
}
