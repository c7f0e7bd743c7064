//! The files beside the flows that `detect` can take.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, anyhow, ensure};
use spoor_attribution::DEFAULT_RISK_THRESHOLD;
use spoor_correlator::{Attributor, Event, Hunter, parse_assets, parse_events, source_name};
use spoor_intel::{DEFAULT_CONFIDENCE, LastGood, Loader};
use spoor_pipeline::Pipeline;
use spoor_text::printable;

use crate::malware;

#[derive(clap::Args)]
#[command(next_help_heading = "Outside signals")]
pub struct SignalArgs {
    /// Threat intelligence: STIX bundles, MISP events or plain lists. May be repeated.
    #[arg(long, value_name = "FILE|DIR")]
    intel: Vec<PathBuf>,
    /// Endpoint and identity events, as OCSF or plain JSON. May be repeated.
    #[arg(long, value_name = "FILE")]
    events: Vec<PathBuf>,
    /// Attribute the files in those events with this model from `spoor malware train`.
    #[arg(long, value_name = "DIR", requires = "events")]
    malware_model: Option<PathBuf>,
    /// VirusTotal reports to look their hashes up in, beside the model's own samples. May be repeated.
    #[arg(long, value_name = "FILE|DIR", requires = "malware_model")]
    malware_reports: Vec<PathBuf>,
    /// The risk from which a file counts against its host.
    #[arg(long, value_name = "RISK", default_value_t = DEFAULT_RISK_THRESHOLD, value_parser = malware::from_0_to_1)]
    malware_threshold: f32,
    /// A table of addresses with names, owners and criticality.
    #[arg(long, value_name = "FILE")]
    assets: Option<PathBuf>,
}

fn read<T>(path: &Path, parse: impl Fn(&[u8]) -> Result<T, String>) -> Result<T> {
    const MAX_BYTES: u64 = 512 << 20;
    let read = || {
        let (file, mut bytes) = (File::open(path)?, Vec::new());
        let fits = file.metadata()?.len() <= MAX_BYTES
            && file.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 <= MAX_BYTES;
        ensure!(fits, "it is over the limit of {} MiB", MAX_BYTES >> 20);
        parse(&bytes).map_err(|problem| anyhow!(printable(&problem)))
    };
    read().with_context(|| path.display().to_string())
}

impl SignalArgs {
    /// Gives the pipeline its assets and intelligence. Returns the events, to go in between the flows.
    pub fn load(&self, pipeline: &mut Pipeline, state: Option<&Path>) -> Result<Vec<Event>> {
        let (now, mut hunter) = (SystemTime::now().into(), Hunter::default());
        if let Some(path) = &self.assets {
            let list = pipeline.correlator_mut().upload_assets(read(path, parse_assets)?, "spoor detect")?;
            eprintln!("spoor: {}: {} assets, {} of them protected", path.display(), list.assets, list.protected);
            if !list.ignored_columns.is_empty() {
                let columns = printable(&list.ignored_columns.join(", "));
                eprintln!("spoor: warning: {}: these columns are not used: {columns}", path.display());
            }
        }
        for path in &self.intel {
            let (indicators, problems) = match state {
                // A wrong path stops the run, even if it was once right, and a pipe has no earlier version.
                Some(state) if path.is_file() || path.is_dir() => LastGood::of_path(state, path).load_path(path, now),
                _ => {
                    let mut loader = Loader::new(now, DEFAULT_CONFIDENCE);
                    let problems = loader.add_path(path);
                    (loader.finish(), problems)
                }
            };
            ensure!(problems.is_empty() || !indicators.is_empty(), "{}", problems.join("\n"));
            for problem in &problems {
                eprintln!("spoor: warning: {problem}");
            }
            eprintln!("spoor: {}: {} indicators", path.display(), indicators.len());
            hunter.set_source(&source_name(path), indicators);
        }
        pipeline.hunt_with(hunter);

        let mut events = Vec::new();
        for path in &self.events {
            let (found, receipt) = read(path, |bytes| parse_events(bytes, now, usize::MAX))?;
            let problems = printable(&receipt.problems.join("; "));
            ensure!(receipt.refused == 0 || !found.is_empty(), "{}: {problems}", path.display());
            if receipt.refused > 0 {
                eprintln!("spoor: warning: {}: left out {} events: {problems}", path.display(), receipt.refused);
            }
            events.extend(found);
        }
        if let Some(path) = &self.malware_model {
            let model = malware::load_model(path)?;
            let report_store = malware::report_store(&model, &self.malware_reports)?;
            let judged = Attributor::new(model, report_store, self.malware_threshold).follow_up(&events);
            eprintln!("spoor: attributed {} files in the events", judged.len());
            events.extend(judged);
        }
        Ok(events)
    }
}
