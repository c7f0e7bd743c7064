use std::{path::Path, time::SystemTime};

use anyhow::{Context, Result, ensure};
use spoor_correlator::{Correlator, TriageItem};
use spoor_detector::DetectorState;
use spoor_findings::Judgement;
use spoor_graph::store::Checkpoints;

use crate::state_directory::{StateDirectory, reconcile_verdicts};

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
        let restored = self.state.checkpoints.restore(DetectorState::read)?;
        let (mut detector, bookmark) = restored.context("the checkpoint has gone")?;
        ensure!(
            self.state.checkpoints.problem().is_none(),
            "the latest checkpoint is damaged; run `spoor detect --state` on the last files again"
        );
        self.correlator.set_clock(SystemTime::now().into())?;
        // First, so that the database has adopted whatever verdicts only a checkpoint of 0.1.0 holds.
        reconcile_verdicts(&mut self.correlator, &mut detector)?;
        let verdict = self.correlator.judge(id, judgement, "spoor triage", "")?;
        let judged_id = verdict.id.clone();
        detector.apply_verdicts(&[verdict]);
        // Again, to withdraw the verdicts on campaigns that were merged into this one.
        reconcile_verdicts(&mut self.correlator, &mut detector)?;
        self.state.checkpoints.save(&detector, &bookmark)?;
        Ok(!detector.status().refused_verdicts.contains(&judged_id))
    }
}
