//! Where a pipeline keeps what it learned between runs.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use spoor_correlator::{Correlator, DATABASE, StoreError};
use spoor_detector::DetectorState;
use spoor_graph::store::Checkpoints;

/// It holds the locks of both services, whose files it shares.
pub(crate) struct StateDirectory {
    pub checkpoints: Checkpoints,
    database: PathBuf,
    _lock: File,
}

impl StateDirectory {
    pub fn open(path: &Path) -> Result<Self> {
        let (checkpoints, lock) = (Checkpoints::open(path)?, spoor_process::lock_state(path, "correlation")?);
        Ok(Self { checkpoints, database: path.join(DATABASE), _lock: lock })
    }

    pub fn correlator(&self, tenant: &str) -> Result<Correlator> {
        // SQLite takes an empty file for a new database, but a checkpoint is written only once there is one.
        let was_emptied = self.database.metadata().is_ok_and(|file| file.len() == 0)
            && self.database.parent().is_some_and(Checkpoints::exist_in);
        let opened = if was_emptied { Err(StoreError::Damaged) } else { Correlator::open(&self.database, tenant) };
        opened.with_context(|| self.database.display().to_string())
    }
}

/// Makes the detector's verdicts those of the database, which is their record.
pub(crate) fn reconcile_verdicts(correlator: &mut Correlator, detector: &mut DetectorState) -> Result<()> {
    let corrections = correlator.reconcile_verdicts(|question| detector.answer(&question))?;
    detector.apply_verdicts(&corrections);
    Ok(())
}
