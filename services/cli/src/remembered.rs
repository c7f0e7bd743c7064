//! The options of `detect` and `run` that a state directory remembers.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ipnet::IpNet;
use spoor_engine::Engine;
use spoor_inference::Precision;
use spoor_pipeline::{Pipeline, RunOptions};
use spoor_settings::{DetectionSettings, Sensitivity, parse_range};
use spoor_text::{by_name, name_of};

use crate::detection::load_model;

/// Takes back an earlier run's `--internal` or `--model`.
const DEFAULT: &str = "default";

#[derive(clap::Args)]
#[command(next_help_heading = "Remembered in the state directory, until a later run gives another")]
pub struct RememberedArgs {
    /// The name that alerts carry. [default: local]
    #[arg(long)]
    tenant: Option<String>,
    /// One of your own address ranges. May be repeated. `default` is the private ones, and what logs mark as local.
    #[arg(long, value_name = "CIDR", value_parser = range_or_default, value_delimiter = ',')]
    internal: Vec<RangeOrDefault>,
    /// How readily to alert: low, normal or high. [default: normal]
    #[arg(long, value_parser = by_name::<Sensitivity>)]
    sensitivity: Option<Sensitivity>,
    /// Weights from `spoor train`. `default` is the built-in ones.
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
}

#[derive(Clone)]
struct RangeOrDefault(Option<IpNet>);

fn range_or_default(text: &str) -> Result<RangeOrDefault, String> {
    Ok(RangeOrDefault(if text == DEFAULT { None } else { Some(parse_range(text)?) }))
}

impl RememberedArgs {
    /// Says which values are in force only because an earlier run gave them, unless they are the defaults.
    pub fn announce(&self, options: &RunOptions, has_config: bool) -> Result<()> {
        let mut values = Vec::new();
        if self.tenant.is_none() && options.tenant() != RunOptions::default().tenant() {
            values.push(format!("--tenant {}", options.tenant()));
        }
        if let Some(ranges) = options.internal.as_ref().filter(|ranges| self.internal.is_empty() && !ranges.is_empty())
        {
            let ranges: Vec<String> = ranges.iter().map(IpNet::to_string).collect();
            values.push(format!("--internal {}", ranges.join(",")));
        }
        if let (None, Some(sensitivity @ (Sensitivity::Low | Sensitivity::High))) =
            (self.sensitivity, options.sensitivity)
        {
            values.push(format!("--sensitivity {}", name_of(sensitivity)));
        }
        if let (None, Some(path)) = (&self.model, &options.model) {
            values.push(format!("--model {}", path.display()));
        }
        if !has_config {
            values.extend(self.configured_values(options)?);
        }
        if !values.is_empty() {
            eprintln!("spoor: remembered from an earlier run: {}", values.join("; "));
        }
        Ok(())
    }

    /// What the last configuration changed from the defaults, and no flag overrides.
    fn configured_values(&self, options: &RunOptions) -> Result<Vec<String>> {
        let mut configured = options.configured.clone();
        if options.internal.is_some() || !self.internal.is_empty() {
            configured.internal.clear();
        }
        if options.sensitivity.or(self.sensitivity).is_some() {
            configured.sensitivity = Sensitivity::default();
        }
        let defaults = serde_json::to_value(DetectionSettings::default())?;
        let mut values = Vec::new();
        for (key, value) in serde_json::to_value(configured)?.as_object().into_iter().flatten() {
            if *value != defaults[key] {
                values.push(format!("detection.{key}: {value}"));
            }
        }
        Ok(values)
    }

    /// Opens a pipeline with these options, and for the rest with those in `options`.
    pub fn open(self, mut options: RunOptions, precision: &Precision, state: Option<&Path>) -> Result<Pipeline> {
        options.tenant = self.tenant.or(options.tenant);
        options.sensitivity = self.sensitivity.or(options.sensitivity);
        if !self.internal.is_empty() {
            let ranges: Vec<IpNet> = self.internal.iter().filter_map(|range| range.0).collect();
            ensure!(
                ranges.is_empty() || ranges.len() == self.internal.len(),
                "give --internal ranges or `default`, not both"
            );
            options.internal = Some(ranges);
        }
        let model = match self.model {
            None => load_model(options.model.as_deref()).context(
                "cannot load the weights of the last run; name others with --model, or give `--model default`",
            )?,
            Some(path) => {
                let path = Some(path).filter(|path| path != Path::new(DEFAULT));
                options.model = path.as_deref().map(std::path::absolute).transpose()?;
                load_model(path.as_deref())?
            }
        };
        Pipeline::with_options(options, Engine::with_bf16(model, precision.bf16), state)
    }
}
