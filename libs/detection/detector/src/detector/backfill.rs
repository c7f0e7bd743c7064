//! Learning a baseline from old flows, with no findings.
//!
//! Event time runs one way, so a backfill starts the tenant afresh but for its verdicts, and live flows are left out while it lasts.

use serde::{Deserialize, Serialize};
use spoor_findings::{Finding, Phase, question::BackfillOffer};
use spoor_model::inference::{Inference, InferenceError};
use spoor_records::{Flow, Time};

use super::{Detector, State};
use crate::drops::Dropped;

/// A backfill that has sent nothing for this long, by live time, has been abandoned.
const PATIENCE_SECONDS: i64 = 300;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Backfill {
    quiet_since: Option<Time>,
}

impl Detector {
    /// Whether a backfill that began now would be taken. What `is_behind` has yet to read may change that.
    pub fn backfill_offer(&self, is_behind: bool) -> BackfillOffer {
        match (&self.state.backfill, self.status().phase) {
            (None, Phase::Detecting) => BackfillOffer::HasBaseline,
            (None, Phase::Learning) if !is_behind => BackfillOffer::Welcome,
            _ => BackfillOffer::Busy,
        }
    }

    /// Takes old flows in event order. No flows at all end the backfill. A tenant that has a baseline takes none.
    pub(super) fn backfill(&mut self, flows: &[Flow], inference: &dyn Inference) -> Result<(), InferenceError> {
        let under_way = self.state.backfill.take().is_some();
        let Some(first) = flows.first() else {
            return if under_way { self.finish(inference, &mut Vec::<Finding>::new()) } else { Ok(()) };
        };
        if !under_way && self.status().phase == Phase::Detecting {
            flows.iter().for_each(|_| self.state.drops.count(Dropped::LateBackfill));
            return Ok(());
        }
        if self.state.last_flow_end.is_some_and(|last| first.end() < last) {
            let scorer = std::mem::take(&mut self.state.scorer).only_verdicts();
            self.state = State { model_digest: self.card.digest.clone(), scorer, ..State::default() };
        }
        self.take_flows(flows, inference, &mut Vec::<Finding>::new())?;
        self.state.backfill = Some(Backfill::default());
        Ok(())
    }

    /// Whether live input at `now` must stay out.
    pub(super) fn is_backfilling(&mut self, now: Time, inference: &dyn Inference) -> Result<bool, InferenceError> {
        let Some(backfill) = &mut self.state.backfill else { return Ok(false) };
        if now < backfill.quiet_since.get_or_insert(now).plus_seconds(PATIENCE_SECONDS) {
            return Ok(true);
        }
        self.backfill(&[], inference).map(|()| false)
    }
}
