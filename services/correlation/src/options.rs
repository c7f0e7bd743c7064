use std::{io::Write, path::PathBuf};

use anyhow::Context;
use spoor_delivery::Destination;
use spoor_http::Egress;
use spoor_intel::Fetcher;
use spoor_process::Monitor;
use spoor_settings::CorrelationSettings;

use crate::workers::{delivery, malware, malware_model::ModelSources};

pub struct ServiceOptions {
    pub settings: CorrelationSettings,
    pub egress: Egress,
    /// Where each feed's last good copy is kept.
    pub state: PathBuf,
    /// Files and directories of intelligence, read again when they change.
    pub intelligence: Vec<PathBuf>,
    /// The settings may name the malware model and reports by path. A tenant in a cluster may name only URLs.
    pub may_read_files: bool,
    /// Gets each alert as a line of JSON.
    pub alerts: Box<dyn Write + Send>,
    /// Is told of problems with storage and with findings. The API's status shows those that it knows of.
    pub monitor: Monitor,
}

impl ServiceOptions {
    /// Tries each output's and feed's settings without connecting. A service starts regardless, and shows the problem.
    pub fn check_connections(&self) -> anyhow::Result<()> {
        for output in delivery::outputs(&self.settings) {
            <dyn Destination>::open(&output, &self.egress).with_context(|| format!("the output {}", output.name))?;
        }
        for feed in &self.settings.feeds {
            Fetcher::new(feed, &self.egress).with_context(|| format!("the feed {}", feed.name))?;
        }
        if let Some(sources) = self.model_sources() {
            sources.check().context("malware")?;
            if let Some(settings) = &sources.settings.virus_total {
                malware::virustotal_client(settings, &self.egress, &self.state).context("malware.virusTotal")?;
            }
        }
        Ok(())
    }

    pub(crate) fn model_sources(&self) -> Option<ModelSources> {
        Some(ModelSources {
            settings: self.settings.malware.clone()?,
            egress: self.egress.clone(),
            state: self.state.clone(),
            may_read_files: self.may_read_files,
        })
    }
}
