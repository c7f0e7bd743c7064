use std::{path::Path, time::SystemTime};

use anyhow::{Result, ensure};
use spoor_api::HostSelection;
use spoor_correlator::{Correlator, DATABASE, Separated, Separation, TriageItem};
use spoor_detector::DetectorState;
use spoor_findings::Judgement;
use spoor_graph::store::Checkpoints;

use crate::{
    run_options::RunOptions,
    state_directory::{StateDirectory, reconcile_verdicts},
};

/// Who the audit trail says gave the verdict.
const ACTOR: &str = "spoor triage";

/// What the tenant's head did with a verdict. The database has it in any case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VerdictUse {
    Used,
    /// It will be, once the detector has learned enough.
    Waiting,
    Refused,
}

/// The campaigns and the review queue of a state directory, between runs.
pub struct Triage {
    state: StateDirectory,
    correlator: Correlator,
}

impl Triage {
    pub fn open(path: &Path) -> Result<Self> {
        let holds_state = Checkpoints::exist_in(path) || path.join(DATABASE).exists();
        ensure!(holds_state, "{} holds no state; `spoor detect --state` writes it", path.display());
        let options = RunOptions::remembered(Some(path))?;
        let state = StateDirectory::open(path)?;
        Ok(Self { correlator: state.correlator(options.tenant())?, state })
    }

    pub fn items(&self) -> Result<Vec<TriageItem>> {
        Ok(self.correlator.triage()?)
    }

    /// Takes hosts out of a campaign. The next run sends the alerts, and passes any changed verdict to the detector.
    pub fn separate(&mut self, id: &str, separation: Separation, hosts: &HostSelection) -> Result<Separated> {
        self.correlator.set_clock(SystemTime::now().into())?;
        Ok(self.correlator.separate(id, separation, hosts, ACTOR)?)
    }

    /// Gives a verdict, or with `None` undoes one.
    pub fn judge(&mut self, id: &str, judgement: Option<Judgement>) -> Result<VerdictUse> {
        let restored = self.state.checkpoints.restore(DetectorState::read)?;
        self.correlator.set_clock(SystemTime::now().into())?;
        let Some((mut detector, bookmark)) = restored else {
            self.correlator.judge(id, judgement, ACTOR, "")?;
            return Ok(if judgement.is_some() { VerdictUse::Waiting } else { VerdictUse::Used });
        };
        ensure!(
            self.state.checkpoints.problem().is_none(),
            "the latest checkpoint is damaged; run `spoor detect --state` on the last files again"
        );
        // First, so that the database has adopted whatever verdicts only a checkpoint of 0.1.0 holds.
        reconcile_verdicts(&mut self.correlator, &mut detector)?;
        let verdict = self.correlator.judge(id, judgement, ACTOR, "")?;
        let judged_id = verdict.id.clone();
        detector.apply_verdicts(&[verdict]);
        // Again, to withdraw the verdicts on campaigns that were merged into this one.
        reconcile_verdicts(&mut self.correlator, &mut detector)?;
        self.state.checkpoints.save(&detector, &bookmark)?;
        Ok(if !detector.status().refused_verdicts.contains(&judged_id) {
            VerdictUse::Used
        } else if judgement == Some(Judgement::TruePositive) && detector.awaits_ordinary_traffic() {
            VerdictUse::Waiting
        } else {
            VerdictUse::Refused
        })
    }
}
