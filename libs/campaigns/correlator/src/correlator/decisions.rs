//! What an analyst decides about a containment request.

use spoor_api::{ContainmentRequest, Decision, RequestState};
use spoor_text::name_of;

use super::{Correlator, containment::Measure};
use crate::StoreError;

impl Correlator {
    /// Each decision fits only some states, so one from a stale page cannot overturn a colleague's.
    pub fn decide(&mut self, number: i64, decision: Decision, actor: &str) -> Result<ContainmentRequest, StoreError> {
        let mut request = self.request(number)?.ok_or_else(|| StoreError::Unknown(number.to_string()))?;
        let Some(state) = decision.outcome(request.state) else {
            let decider = match (request.state, &request.decided_by) {
                (RequestState::Approved | RequestState::Rejected, Some(name)) => format!(", as decided by {name}"),
                (RequestState::Sent, Some(name)) => format!(", as approved by {name}"),
                _ => String::new(),
            };
            return Err(StoreError::Conflict(format!(
                "cannot {} the request, which is {}{decider}; nothing was changed",
                name_of(decision),
                name_of(request.state)
            )));
        };
        if state != RequestState::Rejected {
            self.check_may_be_sent(&request)?;
        }
        self.transact(|| {
            if decision == Decision::Retry {
                // A SOAR that drops repeats must take this for a new request.
                request.id = self.tenant.scoped(&format!("request-{}-{number}", self.unique_id()?));
                request.time = self.now;
            }
            self.change_request(&mut request, state, actor)
        })?;
        Ok(request)
    }

    fn check_may_be_sent(&self, request: &ContainmentRequest) -> Result<(), StoreError> {
        let campaign = self.find(&request.campaign)?;
        let reason = match self.obstacle_to(request) {
            Some(RequestState::Protected) => format!("{} is protected", request.target),
            Some(_) => "containment is a dry run; set correlation.containment.mode".to_owned(),
            None if self.measures_for(&campaign, &self.alert(&campaign))?.contains(&Measure::of(request)) => {
                return Ok(());
            }
            None => "its campaign no longer calls for it".to_owned(),
        };
        Err(StoreError::Conflict(format!("the request cannot be sent: {reason}")))
    }
}
