//! The collector at a client's site: UDP in, a spool on disk, HTTPS out.

mod backfill;
mod spool;
mod uplink;

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::Context as _;
use serde::{Deserialize, Serialize};
use spoor_formats::datagrams::SavedDomain;
use spoor_process::{
    Context,
    report::{IngestReport, Report},
};
use spoor_records::Time;
use spoor_settings::IngestSettings;
use tokio::{sync::Notify, task::spawn_blocking};

pub use self::{backfill::Backfill, spool::SpoolHealth, uplink::UplinkOptions};
use self::{
    spool::Spool,
    uplink::{Uplink, pause_after},
};
use crate::{
    endpoint, live,
    live::{Collector, Health, Payload, UdpOptions, lock},
};

/// The spool is synced this often, which bounds what a power cut loses, and a segment gathers flows for as long.
const SYNC_INTERVAL: Duration = Duration::from_millis(250);
const HEALTH_INTERVAL: Duration = Duration::from_secs(15);
const MAX_SAVED_DOMAINS: usize = 4096;

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub uplink: UplinkOptions,
    #[command(flatten)]
    pub udp: UdpOptions,
    /// Where to keep flows until they are delivered, and exporters' templates.
    #[arg(long, env = "SPOOR_SPOOL", value_name = "DIR", default_value = "spoor-spool")]
    pub spool: PathBuf,
    /// The most disk space to use. Past it, the oldest flows are dropped and counted.
    #[arg(long, value_name = "MIB", default_value_t = 4096, value_parser = clap::value_parser!(u32).range(2..))]
    pub spool_mebibytes: u32,
    /// Ingest settings for the exporters at this site, as JSON: sites, samplingRates, trustTimestamps, bufferMebibytes.
    #[arg(long, value_name = "JSON", default_value = "{}")]
    pub settings: String,
}

/// What a forwarder says about itself, at its own `/status` and to the ingest service.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ForwarderHealth {
    #[serde(flatten)]
    pub collector: Health,
    pub spool: SpoolHealth,
    /// Why the last delivery failed, until one succeeds.
    pub link_problem: Option<String>,
    /// Everything is delivered, and the exporters have fallen silent.
    pub finished: bool,
}

struct Forwarder {
    collector: Arc<Collector>,
    spool: Mutex<Spool>,
    spooled: Notify,
    /// Held through a sync, so that when one ends nothing that was written before it is left unsynced.
    syncing: Mutex<()>,
    uplink: Uplink,
    started: Time,
    link_problem: Mutex<Option<String>>,
}

fn new_id() -> String {
    format!("{:016x}", fastrand::u64(..))
}

pub async fn run(options: Options, context: Context) -> anyhow::Result<()> {
    let settings: IngestSettings = serde_json::from_str(&options.settings).context("cannot read --settings")?;
    let directory = &options.spool;
    let unusable = || format!("cannot use the spool {}", directory.display());
    let (_lock, id) = claim(directory).with_context(unusable)?;
    let forwarder = Arc::new(Forwarder {
        uplink: Uplink::new(&options.uplink, id)?,
        spool: Mutex::new(Spool::open(directory, u64::from(options.spool_mebibytes) << 20).with_context(unusable)?),
        collector: Collector::bind(&options.udp, &settings)?,
        spooled: Notify::new(),
        started: live::now(),
        syncing: Mutex::default(),
        link_problem: Mutex::default(),
    });
    let templates = SavedTemplates::load(directory.join("templates.json"), &forwarder.collector);
    context.monitor.report_with({
        let forwarder = forwarder.clone();
        move || forwarder.report()
    });
    context.monitor.set_ready(true);

    let _stop_receiving = context.shutdown.clone().drop_guard();
    let collecting = async {
        tokio::try_join!(forwarder.collector.clone().run(context.shutdown.clone()), forwarder.fill_spool(templates))
    };
    // Shutdown does not wait for the link: whatever is not delivered is on disk.
    tokio::select! {
        outcome = collecting => outcome.map(drop),
        outcome = forwarder.deliver() => outcome,
        outcome = forwarder.keep_synced() => outcome,
    }?;
    forwarder.sync().context("cannot sync the spool")
}

/// Locks the directory against a second forwarder, and gives the id that it keeps for life.
fn claim(directory: &Path) -> anyhow::Result<(File, String)> {
    fs::create_dir_all(directory)?;
    let mut file = File::options().create(true).read(true).append(true).open(directory.join("id"))?;
    file.try_lock().context("another forwarder is using it")?;
    let mut id = io::read_to_string(&file)?;
    if id.is_empty() {
        id = new_id();
        file.write_all(id.as_bytes())?;
        file.sync_all()?;
    }
    Ok((file, id.trim().to_owned()))
}

impl Forwarder {
    async fn fill_spool(self: &Arc<Self>, mut templates: SavedTemplates) -> anyhow::Result<()> {
        // What has been written outlives the process, so nothing lingers in memory.
        while let Some(entry) = self.collector.queue.next(Duration::ZERO).await {
            let forwarder = self.clone();
            let write = move || {
                // Ticks stay behind: the ingest service has its own clock.
                let spooled = match &entry.payload {
                    Payload::Flows(batch) => lock(&forwarder.spool).append(batch),
                    _ => Ok(()),
                };
                // A full disk may empty again, so collecting goes on.
                if let Err(error) = spooled.and(templates.save(&forwarder.collector)) {
                    tracing::error!(%error, "cannot write to the spool");
                }
                templates
            };
            templates = spawn_blocking(write).await?;
            self.spooled.notify_one();
        }
        Ok(templates.save(&self.collector)?)
    }

    async fn keep_synced(self: &Arc<Self>) -> anyhow::Result<()> {
        loop {
            tokio::time::sleep(SYNC_INTERVAL).await;
            let forwarder = self.clone();
            if let Err(error) = spawn_blocking(move || forwarder.sync()).await? {
                tracing::error!(%error, "cannot sync the spool");
            }
        }
    }

    /// Outside the spool's lock, so that flows are written meanwhile.
    fn sync(&self) -> io::Result<()> {
        let _turn = lock(&self.syncing);
        let paths = lock(&self.spool).take_unsynced();
        paths.iter().try_for_each(|path| match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            file => file?.sync_all(),
        })
    }

    async fn deliver(self: &Arc<Self>) -> anyhow::Result<()> {
        // After a restart, the oldest segment may have been delivered already.
        let (mut failures, mut again, mut health_sent) = (0, true, None::<Instant>);
        loop {
            let started = Instant::now();
            let with_health = health_sent.is_none_or(|at| at.elapsed() >= HEALTH_INTERVAL);
            let forwarder = self.clone();
            let outcome = spawn_blocking(move || forwarder.deliver_once(with_health, again)).await?;
            let problem = outcome.as_ref().err().map(|error| format!("{error:#}"));
            if std::mem::replace(&mut *lock(&self.link_problem), problem.clone()) != problem {
                match &problem {
                    Some(problem) => tracing::warn!(problem, "flows are waiting in the spool"),
                    None => tracing::info!("the link works again"),
                }
            }
            let Ok(delivered) = outcome else {
                tokio::time::sleep(pause_after(failures)).await;
                (failures, again) = (failures + 1, true);
                continue;
            };
            (failures, again) = (0, again && !delivered);
            health_sent = if with_health { Some(Instant::now()) } else { health_sent };
            if !delivered {
                let _ = tokio::time::timeout(HEALTH_INTERVAL, self.spooled.notified()).await;
            }
            if lock(&self.spool).is_caught_up() {
                tokio::time::sleep_until((started + SYNC_INTERVAL).into()).await;
            }
        }
    }

    /// Returns whether there was a segment to deliver.
    fn deliver_once(&self, with_health: bool, again: bool) -> anyhow::Result<bool> {
        if with_health {
            // If this arrives, the link works.
            let mut health = ForwarderHealth { link_problem: None, ..self.health() };
            health.collector.exporters.truncate(endpoint::MAX_FORWARDED_EXPORTERS);
            self.uplink.post(endpoint::HEALTH_PATH, 0, false, &serde_json::to_vec(&health)?)?;
        }
        let Some((number, bytes)) = lock(&self.spool).oldest().context("cannot read the spool")? else {
            return Ok(false);
        };
        // A segment is known again by its content, which a power cut must not change.
        self.sync().context("cannot sync the spool")?;
        self.uplink.post(endpoint::SEGMENTS_PATH, number, again, &bytes)?;
        lock(&self.spool).remove(number).context("cannot remove a delivered segment")?;
        Ok(true)
    }

    fn health(&self) -> ForwarderHealth {
        let spool = lock(&self.spool).health;
        metrics::gauge!("spoor_forward_spool_bytes").set(spool.bytes as f64);
        metrics::counter!("spoor_forward_dropped_flows_total").absolute(spool.dropped_flows);
        let (collector, lately) = (self.collector.health(), live::now().plus_seconds(-(live::QUIET.as_secs() as i64)));
        let is_silent = self.started < lately && collector.exporters.iter().all(|exporter| exporter.last_seen < lately);
        let link_problem = lock(&self.link_problem).clone();
        ForwarderHealth { finished: is_silent && spool.bytes == 0, collector, spool, link_problem }
    }

    fn report(&self) -> Report {
        let health = self.health();
        let flowing = health.collector.exporters.iter().any(|exporter| exporter.flows_per_second > 0.001);
        let silence = (!flowing).then(|| health.collector.explain_silence(live::now()));
        Report {
            ingest: Some(IngestReport { flows: health.spool.flows, silence, detail: serde_json::json!(health) }),
            ..Report::default()
        }
    }
}

struct SavedTemplates {
    path: PathBuf,
    domains: BTreeMap<String, SavedDomain>,
}

impl SavedTemplates {
    /// Exporters repeat their templates, so a file that cannot be read only means a wait.
    fn load(path: PathBuf, collector: &Collector) -> Self {
        let domains: BTreeMap<String, SavedDomain> =
            fs::read(&path).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        domains.values().for_each(|domain| collector.restore_templates(domain));
        Self { path, domains }
    }

    fn save(&mut self, collector: &Collector) -> io::Result<()> {
        let changed = collector.save_templates(false);
        if changed.is_empty() {
            return Ok(());
        }
        if self.domains.len() >= MAX_SAVED_DOMAINS {
            self.domains = collector.save_templates(true).into_iter().map(|domain| (domain.key(), domain)).collect();
        }
        self.domains.extend(changed.into_iter().map(|domain| (domain.key(), domain)));
        let partial = self.path.with_extension("partial");
        fs::write(&partial, serde_json::to_vec(&self.domains)?)?;
        fs::rename(partial, &self.path)
    }
}
