//! The options and output that every command which runs the detector shares.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use ipnet::IpNet;
use spoor_model::Model;
use spoor_pipeline::Pipeline;
use spoor_types::{Alert, DetectionSettings, Phase, Sensitivity};

#[derive(Clone, Debug, clap::Args)]
pub struct ModelArgs {
    /// How readily to alert: low, normal or high.
    #[arg(long, default_value = "normal", value_parser = by_name::<Sensitivity>)]
    sensitivity: Sensitivity,
    /// Weights from `spoor train`, in place of the built-in ones.
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
}

impl ModelArgs {
    pub fn model(&self) -> Result<Model> {
        load_model(self.model.as_deref())
    }

    /// With no `internal` ranges, the private ones.
    pub fn settings(&self, internal: &[IpNet]) -> DetectionSettings {
        let mut settings = DetectionSettings { sensitivity: self.sensitivity, ..DetectionSettings::default() };
        if !internal.is_empty() {
            settings.internal = internal.to_vec();
        }
        settings
    }
}

/// The weights in a file, or else the built-in ones.
pub fn load_model(path: Option<&Path>) -> Result<Model> {
    let Some(path) = path else { return Ok(Model::shipped()?) };
    let load = || anyhow::Ok(Model::from_bytes(&fs::read(path)?)?);
    load().with_context(|| path.display().to_string())
}

/// Parses an argument by the name that the value has in JSON and YAML.
pub fn by_name<T: serde::de::DeserializeOwned>(name: &str) -> Result<T, serde::de::value::Error> {
    T::deserialize(serde::de::value::StrDeserializer::new(name))
}

/// A range, or one address as a range of one.
pub fn range(text: &str) -> Result<IpNet, String> {
    let address = || text.parse::<std::net::IpAddr>().map(IpNet::from);
    text.parse().or_else(|_| address()).map_err(|_| "expected a range such as 10.0.0.0/8".to_owned())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Output {
    Text,
    Json,
}

/// JSON gives a line for each alert as it happens. Text waits, and tells each campaign once, whole.
pub struct Printer {
    output: Output,
    /// The campaigns that alerted in this run.
    ids: Vec<String>,
}

impl Printer {
    pub fn new(output: Output) -> Self {
        Self { output, ids: Vec::new() }
    }

    pub fn alerts(&mut self, alerts: Vec<Alert>) -> Result<()> {
        for alert in alerts {
            if self.output == Output::Json {
                writeln!(io::stdout(), "{}", serde_json::to_string(&alert)?)?;
            }
            self.ids.push(alert.id);
        }
        Ok(())
    }

    pub fn finish(mut self, pipeline: &mut Pipeline) -> Result<()> {
        self.alerts(pipeline.finish()?)?;
        let mut campaigns = pipeline.correlator().campaigns()?;
        campaigns.retain(|campaign| self.ids.contains(&campaign.id));
        for campaign in campaigns.iter().filter(|_| self.output == Output::Text) {
            writeln!(io::stdout(), "{}", spoor_correlation::as_text(campaign))?;
        }

        let status = pipeline.status();
        eprintln!("spoor: flows: {}, internal hosts: {}, campaigns: {}", status.flows, status.hosts, campaigns.len());
        if status.hosts == 0 && status.flows > 0 {
            eprintln!("spoor: warning: no flow involves an internal host; name your ranges with --internal");
        } else if status.phase == Phase::Learning {
            let percent = 100.0 * status.learning_progress;
            eprintln!(
                "spoor: still learning ({percent:.0}% of two days' traffic): blatant behaviour alerts, novelty does not yet"
            );
        }
        for (reason, count) in status.dropped.iter().filter(|(reason, _)| reason.ends_with("_limit")) {
            eprintln!("spoor: warning: {count} conversations were left out at the {}", reason.replace('_', " "));
        }
        if pipeline.skipped() > 0 {
            eprintln!(
                "spoor: warning: skipped {} flows that are no later than what the state directory has seen",
                pipeline.skipped()
            );
        }
        Ok(())
    }
}
