//! Where a pipeline keeps what it learned between runs.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use spoor_correlation::{Correlator, DATABASE};
use spoor_graph::store::Checkpoints;

/// It holds the locks of both services, whose files it shares.
pub(crate) struct StateDirectory {
    pub checkpoints: Checkpoints,
    database: PathBuf,
    _lock: File,
}

impl StateDirectory {
    pub fn open(path: &Path) -> Result<Self> {
        let (checkpoints, lock) = (Checkpoints::open(path)?, spoor_runtime::lock_state(path, "correlation")?);
        Ok(Self { checkpoints, database: path.join(DATABASE), _lock: lock })
    }

    pub fn correlator(&self, tenant: &str) -> Result<Correlator> {
        Correlator::open(&self.database, tenant).with_context(|| self.database.display().to_string())
    }
}
