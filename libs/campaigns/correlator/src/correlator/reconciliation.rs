//! Makes the detector's verdicts equal to the database's.
//!
//! The first time after an upgrade from format 1, verdicts also go the other way. That format cannot give back exactly
//! what was judged on a campaign that has since grown, merged or been pruned, so the detector's own are adopted.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
};

use spoor_findings::{
    Judgement, Verdict,
    question::{Answer, HeldVerdict, Question},
};

use super::{Correlator, outbox::Notice};
use crate::StoreError;

/// The note that the migration to format 2 leaves until the detector's verdicts have been adopted.
const ADOPT_VERDICTS: &str = "adopt_verdicts";

/// What to ask the detector. It borrows nothing, so a service can ask without holding the correlator's lock.
pub struct VerdictCheck {
    adopt: bool,
}

/// The detector's answers to a [`VerdictCheck`], oldest first.
pub struct DetectorVerdicts {
    held: Vec<HeldVerdict>,
    to_adopt: Option<Vec<Verdict>>,
}

impl VerdictCheck {
    /// Returns `None` if the detector cannot say yet: it has a backlog, or its verdicts changed between two questions.
    pub fn ask<E>(self, ask: impl Fn(Question) -> Result<Answer, E>) -> Result<Option<DetectorVerdicts>, E> {
        let Answer::Verdicts(Some(held)) = ask(Question::Verdicts)? else { return Ok(None) };
        if !self.adopt {
            return Ok(Some(DetectorVerdicts { held, to_adopt: None }));
        }
        let mut to_adopt = Vec::new();
        // Any other was recorded in a later database than this one, which has been restored over it.
        for HeldVerdict { id, .. } in held.iter().filter(|verdict| verdict.from_format_1) {
            let Answer::Verdict(Some(verdict)) = ask(Question::Verdict(id.clone()))? else { return Ok(None) };
            to_adopt.push(verdict);
        }
        Ok(Some(DetectorVerdicts { held, to_adopt: Some(to_adopt) }))
    }
}

impl Correlator {
    /// For a caller that has the detector at hand. Returns what it must apply, in order, to make the detector's
    /// verdicts equal to the database's: first undos, which make room, and then verdicts, each oldest first.
    pub fn reconcile_verdicts(&mut self, ask: impl Fn(Question) -> Answer) -> Result<Vec<Verdict>, StoreError> {
        let Ok(answers) = self.verdict_check()?.ask(|question| Ok::<_, Infallible>(ask(question)));
        match answers {
            Some(detector) => self.transact(|| self.verdict_corrections(&detector)),
            None => Ok(Vec::new()),
        }
    }

    /// For a service, which reaches the detector through the outbox. Returns `None` while a verdict waits there.
    pub fn begin_verdict_check(&self) -> Result<Option<VerdictCheck>, StoreError> {
        if self.verdict_is_waiting()? {
            return Ok(None);
        }
        Ok(Some(self.verdict_check()?))
    }

    /// Returns how many corrections it queued for the graph. Answers that have gone stale do no harm, because a
    /// correction only repeats what the database says now.
    pub fn queue_verdict_corrections(&mut self, detector: &DetectorVerdicts) -> Result<usize, StoreError> {
        if self.verdict_is_waiting()? {
            return Ok(0);
        }
        self.transact(|| {
            let corrections = self.verdict_corrections(detector)?;
            let count = corrections.len();
            for correction in corrections {
                self.enqueue_notice(&Notice::Verdict(correction))?;
            }
            Ok(count)
        })
    }

    fn verdict_check(&self) -> Result<VerdictCheck, StoreError> {
        Ok(VerdictCheck { adopt: self.database.note(ADOPT_VERDICTS)?.unwrap_or(false) })
    }

    fn verdict_corrections(&self, detector: &DetectorVerdicts) -> Result<Vec<Verdict>, StoreError> {
        if let Some(verdicts) = &detector.to_adopt {
            self.adopt_verdicts(verdicts)?;
        }
        let recorded = self.verdict_fingerprints()?;
        let recorded_ids: BTreeSet<&String> = recorded.iter().map(|verdict| &verdict.id).collect();
        let held: BTreeMap<&String, &String> =
            detector.held.iter().map(|verdict| (&verdict.id, &verdict.fingerprint)).collect();

        let mut corrections = Vec::new();
        for HeldVerdict { id, .. } in &detector.held {
            if !recorded_ids.contains(id) {
                corrections.push(Verdict::undo(id.clone()));
            }
        }
        for HeldVerdict { id, fingerprint, .. } in &recorded {
            if held.get(id) != Some(&fingerprint) {
                corrections.push(self.verdict(id)?);
            }
        }
        Ok(corrections)
    }

    /// The table ends with the provisional verdicts that the detector lacks, which it may have forgotten as its oldest,
    /// then the adopted ones, and then those given since the upgrade.
    fn adopt_verdicts(&self, held: &[Verdict]) -> Result<(), StoreError> {
        let query = "SELECT json_array(campaign, json(body)) FROM verdicts WHERE NOT provisional ORDER BY number";
        let given_since: Vec<(String, Verdict)> = self.database.select(query, [])?;

        let mut adopted = Vec::new();
        for verdict in held {
            match self.find(&verdict.id) {
                Ok(campaign) => {
                    let judged_since = given_since.iter().any(|(id, _)| *id == campaign.id);
                    // A dismissed campaign takes no more findings, so its provisional verdict is exact, and unlike
                    // the detector's it names the destinations.
                    let is_confirmed = [campaign.verdict, verdict.judgement] == [Some(Judgement::TruePositive); 2];
                    if is_confirmed && !judged_since {
                        self.withdraw_verdicts_of(&campaign.id)?;
                        adopted.push((campaign.id, verdict.clone()));
                    }
                }
                // Its campaign was pruned.
                Err(StoreError::Unknown(id)) => adopted.push((id, verdict.clone())),
                Err(error) => return Err(error),
            }
        }
        self.database.execute("DELETE FROM verdicts WHERE NOT provisional", [])?;
        self.database.execute("UPDATE verdicts SET provisional = 0", [])?;
        for (campaign, verdict) in adopted.iter().chain(&given_since) {
            self.record_verdict(verdict, campaign)?;
        }
        self.database.execute("DELETE FROM notes WHERE key = ?", [ADOPT_VERDICTS])?;
        Ok(())
    }
}
