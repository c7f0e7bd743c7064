//! The options that a state directory remembers from one run to the next.

use std::path::{Path, PathBuf};

use anyhow::Result;
use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use spoor_correlator::DATABASE;
use spoor_settings::{DetectionSettings, Sensitivity};

use crate::state_directory::StateDirectory;

const DEFAULT_TENANT: &str = "local";

/// `None` is what no run has chosen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunOptions {
    pub tenant: Option<String>,
    /// No ranges at all are a choice of the default.
    pub internal: Option<Vec<IpNet>>,
    pub sensitivity: Option<Sensitivity>,
    pub model: Option<PathBuf>,
    /// The `detection` section of the last configuration file. The options above come before it.
    pub configured: DetectionSettings,
}

impl RunOptions {
    /// Those of the last run that was saved in this directory.
    pub fn remembered(state: Option<&Path>) -> Result<Self> {
        let Some(path) = state.filter(|path| path.join(DATABASE).exists()) else { return Ok(Self::default()) };
        Ok(StateDirectory::open(path)?.correlator(DEFAULT_TENANT)?.run_options()?.unwrap_or_default())
    }

    pub fn tenant(&self) -> &str {
        self.tenant.as_deref().unwrap_or(DEFAULT_TENANT)
    }

    pub fn detection(&self) -> DetectionSettings {
        DetectionSettings {
            internal: self.internal.as_ref().unwrap_or(&self.configured.internal).clone(),
            sensitivity: self.sensitivity.unwrap_or(self.configured.sensitivity),
            ..self.configured.clone()
        }
    }
}
