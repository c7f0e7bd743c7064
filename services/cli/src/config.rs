//! The configuration file of `spoor run`.

use std::{fs, path::Path};

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use spoor_pipeline::RunOptions;
use spoor_settings::{CorrelationSettings, DetectionSettings, IngestSettings, check::Review};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    detection: DetectionSettings,
    pub ingest: IngestSettings,
    pub correlation: CorrelationSettings,
}

impl Config {
    /// What it says of detection takes the place of what `options` remembers.
    pub fn read(path: &Path, options: &mut RunOptions) -> Result<Self> {
        let text = fs::read_to_string(path)?;
        let mut written = serde_saphyr::from_str::<Option<Value>>(&text)?.unwrap_or_default();
        Review::of::<Self>(&mut written).refuse_all().map_err(anyhow::Error::msg)?;
        // Once more from the text, so that a value of the wrong type is shown with its line.
        let config = serde_saphyr::from_str::<Option<Self>>(&text)?.unwrap_or_default();
        ensure!(
            config.ingest.http.is_none() && config.ingest.kafka.is_empty(),
            "ingest.http and ingest.kafka acknowledge what they take, and so need `spoor serve ingest` with NATS"
        );
        options.configured = config.detection.clone();
        if !config.detection.internal.is_empty() {
            options.internal = Some(config.detection.internal.clone());
        }
        if written.pointer("/detection/sensitivity").is_some() {
            options.sensitivity = None;
        }
        Ok(config)
    }
}
