use std::{fs, io, net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::Context;
use spoor_correlation::ServiceOptions;
use spoor_graph::CheckpointOptions;
use spoor_http::{Egress, EgressPolicy};
use spoor_inference::Precision;
use spoor_ingest::live::{Collector, SourcesFile, UdpOptions};
use spoor_pipeline::RunOptions;
use spoor_process::{Monitor, ProcessOptions, Stderr};

use crate::{config::Config, console, remembered::RememberedArgs};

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
    #[command(flatten)]
    precision: Precision,
    #[command(flatten)]
    udp: UdpOptions,
    #[command(flatten)]
    checkpoints: CheckpointOptions,
    #[command(flatten)]
    process: ProcessOptions,
    #[command(flatten)]
    remembered: RememberedArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    Stderr::detach()?;
    let mut run_options = RunOptions::remembered(Some(&args.state))?;
    let Config { mut ingest, mut correlation, .. } = match &args.config {
        Some(path) => Config::read(path, &mut run_options).with_context(|| path.display().to_string())?,
        None => Config::default(),
    };
    ingest.trust_timestamps |= args.trust_timestamps;
    if let Some(model) = args.malware_model {
        let malware = correlation.malware.get_or_insert_default();
        malware.model = model;
        malware.reports = args.malware_reports.or(malware.reports.take());
    }
    for path in &args.intel {
        fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
    }
    args.remembered.announce(&run_options, args.config.is_some())?;
    let pipeline = args.remembered.open(run_options, &args.precision, Some(&args.state))?;
    if let Some(damage) = pipeline.damage() {
        eprintln!("spoor: warning: {damage}");
    }
    let secrets = args.secrets.unwrap_or_else(|| args.config.unwrap_or_default().with_file_name("secrets"));
    let mut options = ServiceOptions {
        settings: correlation,
        egress: Egress { policy: EgressPolicy { allow: args.allow_outbound, ..EgressPolicy::default() }, secrets },
        state: args.state.clone(),
        intelligence: args.intel,
        may_read_files: true,
        alerts: Box::new(io::stdout()),
        monitor: Monitor::default(),
    };

    spoor_process::run("run", &args.process, async |context| {
        let _stop_receiving = context.shutdown.clone().drop_guard();
        let collector = Collector::bind(&args.udp, &ingest)?;
        let sources = SourcesFile::load(&args.state, collector.clone());
        options.monitor = context.monitor.clone();
        let mut live = console::open(pipeline, Some(collector.clone()), options, args.api).await?;
        context.monitor.set_ready(true);
        let (runtime, source) = (tokio::runtime::Handle::current(), collector.clone());
        let shutdown = context.shutdown.clone();
        let detect = tokio::task::spawn_blocking(move || {
            while let Some(entry) = runtime.block_on(source.queue.next(Duration::from_millis(5))) {
                live.take(&entry.payload, args.checkpoints.interval())?;
                // Flows wait in the collector's queue meanwhile, which counts what it has to drop.
                while live.correlation.is_backed_up() && !shutdown.is_cancelled() {
                    std::thread::sleep(Duration::from_secs(1));
                }
            }
            live.stop()
        });
        let work = async { tokio::try_join!(collector.run(context.shutdown.clone()), async { detect.await? }) };
        tokio::select! {
            outcome = work => outcome.map(drop),
            never = sources.keep_saved() => match never {},
        }
    })
}
