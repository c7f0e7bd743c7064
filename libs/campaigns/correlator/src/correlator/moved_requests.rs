//! Keeps what was decided about a machine's isolation when a lease gives the machine another address.

use spoor_api::{ContainmentRequest, RequestState};
use spoor_records::Host;

use super::{Correlator, requests::POLICY_ACTOR};
use crate::StoreError;

impl Correlator {
    /// To be called before the campaign is saved with the new address, which would ask afresh, as the mode says.
    pub(super) fn move_requests(&self, campaign: &str, from: Host, to: Host) -> Result<(), StoreError> {
        let old = self.isolations_of(campaign, from)?;
        let mut at_new_address = self.isolations_of(campaign, to)?;
        at_new_address.retain(|request| request.state != RequestState::Cancelled);

        let rejected: Vec<&ContainmentRequest> =
            old.iter().filter(|request| request.state == RequestState::Rejected).collect();
        if !rejected.is_empty() {
            for request in at_new_address.iter_mut().filter(|request| request.state.is_unsent()) {
                self.change_request(request, RequestState::Cancelled, POLICY_ACTOR)?;
            }
            for request in rejected {
                self.store_request(&ContainmentRequest {
                    target: to.address.to_string(),
                    site: to.site,
                    ..request.clone()
                })?;
            }
            let act = format!("isolate-host {to}: stays rejected, as it was at {from}, which the machine has left");
            return self.audit(POLICY_ACTOR, campaign, act);
        }

        if let Some(latest) = old.last()
            && !was_going_ahead(latest)
            && at_new_address.is_empty()
        {
            let mut request = ContainmentRequest { target: to.address.to_string(), site: to.site, ..latest.clone() };
            self.file_as_new(&mut request)?;
            let state = self.obstacle_to(&request).unwrap_or(RequestState::Pending);
            self.change_request(&mut request, state, POLICY_ACTOR)?;
        }
        Ok(())
    }
}

fn was_going_ahead(request: &ContainmentRequest) -> bool {
    match request.state {
        RequestState::Approved | RequestState::Sent => true,
        // The lease of the address's next holder may have come first.
        RequestState::Cancelled => request.decided_by.is_some(),
        _ => false,
    }
}
