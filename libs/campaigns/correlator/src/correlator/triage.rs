//! The analyst's side: what there is to judge, and verdicts on it.

use serde::Serialize;
use spoor_api::State;
use spoor_findings::{Evidence, Finding, Judgement, Verdict};
use spoor_records::{Host, Time};
use spoor_text::name_of;

use super::{Correlator, outbox::Notice};
use crate::{
    StoreError, alert,
    campaign::{Campaign, verdict},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Subject {
    Campaign,
    /// A novel pattern that scored high, but below the alert threshold.
    Review,
}

#[derive(Clone, Debug, Serialize)]
pub struct TriageItem {
    pub id: String,
    pub subject: Subject,
    /// Of its first traffic.
    pub time: Time,
    pub hosts: Vec<Host>,
    pub score: f32,
    pub summary: String,
    pub evidence: Vec<Evidence>,
    pub verdict: Option<Judgement>,
    pub withdrawn: bool,
    pub suppressed: bool,
}

impl Correlator {
    /// Campaigns, then the review queue, each oldest first.
    pub fn triage(&self) -> Result<Vec<TriageItem>, StoreError> {
        let query = "SELECT body FROM campaigns ORDER BY review, raised, rowid";
        let mut items = Vec::new();
        for campaign in self.load(query, [])? {
            items.push(TriageItem {
                subject: if campaign.review { Subject::Review } else { Subject::Campaign },
                score: campaign.score_with_signals(),
                summary: alert::summary(&campaign),
                withdrawn: campaign.is_withdrawn(),
                suppressed: campaign.state() == State::Suppressed,
                // The totals leave out the evidence that Spoor 0.1.0 found.
                time: campaign.traffic.map_or(campaign.raised, |sum| sum.traffic.first.min(campaign.raised)),
                id: campaign.id,
                hosts: campaign.hosts,
                evidence: campaign.evidence,
                verdict: campaign.verdict,
            });
        }
        items.sort_by_key(|item| (item.subject == Subject::Review, item.time));
        Ok(items)
    }

    /// Records a judgement on a campaign or a review item, or with `None` takes it back. Either way, the verdicts on
    /// campaigns that were merged into it are withdrawn. All of this is also queued for the graph.
    pub fn judge(
        &mut self,
        id: &str,
        judgement: Option<Judgement>,
        actor: &str,
        note: &str,
    ) -> Result<Verdict, StoreError> {
        let mut campaign = match self.find(id) {
            Err(StoreError::Unknown(_)) if judgement.is_none() => return self.undo_without_campaign(id, actor),
            found => found?,
        };
        // Whoever dismisses a review item has not looked at the campaign that has since taken its place.
        let is_alias = self.database.number("SELECT count(*) FROM aliases WHERE id = ?", [id])? == 1;
        if is_alias && campaign.merged.iter().all(|merged| merged != id) {
            return Err(StoreError::Invalid(format!(
                "the review item {id} is now part of the campaign {}; judge that instead",
                campaign.id
            )));
        }
        campaign.verdict = judgement;
        let mut act = match judgement {
            Some(judgement) => format!("judged it a {}", name_of(judgement)),
            None => "took back the verdict".to_owned(),
        };
        if !note.is_empty() {
            act = format!("{act}: {note:.1000}");
        }
        self.transact(|| {
            self.audit(actor, &campaign.id, act)?;
            let verdict = self.restate_verdict(&campaign)?;
            self.save(&mut campaign)?;
            Ok(verdict)
        })
    }

    /// Records the campaign's judgement from its present findings, in place of all earlier ones, and tells the graph.
    pub(super) fn restate_verdict(&self, campaign: &Campaign) -> Result<Verdict, StoreError> {
        let query = "SELECT body FROM findings WHERE campaign = ? ORDER BY time, rowid LIMIT ?";
        let findings: Vec<Finding> =
            self.database.select(query, rusqlite::params![campaign.id, verdict::MAX_JUDGED_FINDINGS])?;
        let verdict = verdict::of(campaign, &findings);
        for withdrawn in self.withdraw_verdicts_of(&campaign.id)? {
            if withdrawn != verdict.id {
                self.enqueue_notice(&Notice::Verdict(Verdict::undo(withdrawn)))?;
            }
        }
        if verdict.judgement.is_some() {
            self.record_verdict(&verdict, &campaign.id)?;
        }
        self.enqueue_notice(&Notice::Verdict(verdict.clone()))?;
        Ok(verdict)
    }

    /// A verdict outlives the retention of its campaign, and can still be taken back by that campaign's id.
    fn undo_without_campaign(&mut self, id: &str, actor: &str) -> Result<Verdict, StoreError> {
        self.transact(|| {
            let withdrawn = self.withdraw_verdicts_of(id)?;
            if withdrawn.is_empty() {
                return Err(StoreError::Unknown(id.to_owned()));
            }
            self.audit(actor, id, "took back the verdict".to_owned())?;
            for verdict in withdrawn {
                self.enqueue_notice(&Notice::Verdict(Verdict::undo(verdict)))?;
            }
            Ok(Verdict::undo(id.to_owned()))
        })
    }
}
