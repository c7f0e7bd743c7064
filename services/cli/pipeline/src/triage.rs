use std::{path::Path, time::SystemTime};

use anyhow::{Context, Result, ensure};
use spoor_correlator::{Correlator, TriageItem};
use spoor_detector::Detector;
use spoor_findings::Judgement;
use spoor_graph::{store, store::Checkpoints};

use crate::state_directory::StateDirectory;

/// The campaigns and the review queue of a state directory, between runs.
pub struct Triage {
    state: StateDirectory,
    correlator: Correlator,
}

impl Triage {
    pub fn open(path: &Path) -> Result<Self> {
        ensure!(Checkpoints::exist_in(path), "{} holds no state; `spoor detect --state` writes it", path.display());
        let state = StateDirectory::open(path)?;
        Ok(Self { correlator: state.correlator("")?, state })
    }

    pub fn items(&self) -> Result<Vec<TriageItem>> {
        Ok(self.correlator.triage()?)
    }

    /// Gives a verdict, or with `None` undoes one. Returns whether the tenant's head passed its check and took it.
    pub fn judge(&mut self, id: &str, judgement: Option<Judgement>) -> Result<bool> {
        let restored = self.state.checkpoints.restore(store::whole)?;
        let (checkpoint, bookmark) = restored.context("the checkpoint has gone")?;
        ensure!(
            self.state.checkpoints.problem().is_none(),
            "the latest checkpoint is damaged; run `spoor detect --state` on the last files again"
        );
        self.correlator.set_clock(SystemTime::now().into())?;
        let verdict = self.correlator.judge(id, judgement, "spoor triage", "")?;
        let (checkpoint, taken) = Detector::judge_stored(&checkpoint, &verdict)?;
        self.state.checkpoints.save(&checkpoint, &bookmark)?;
        Ok(taken)
    }
}
