//! The table of containment requests. A request is in the outbox exactly while its state is `approved`.

use rusqlite::params;
use spoor_api::{ContainmentRequest, Page, PageQuery, RequestState};
use spoor_records::Host;
use spoor_settings::{ContainmentAction as Action, ContainmentMode as Mode};
use spoor_text::name_of;

use super::{Correlator, outbox::SOAR};
use crate::{StoreError, paging};

/// The actor of what the settings decide, in the audit trail.
pub(super) const POLICY_ACTOR: &str = "policy";
pub(super) const SELECT: &str = "SELECT json_set(body, '$.number', number, '$.campaign', campaign) FROM requests";
/// The condition of the index `unsent_requests`.
pub(super) const UNSENT: &str = "body ->> 'state' IN ('pending', 'approved', 'failed')";

impl Correlator {
    /// Newest first.
    pub fn requests(&self, query: &PageQuery) -> Result<Page<ContainmentRequest>, StoreError> {
        let before = paging::cursor(query)?.unwrap_or(i64::MAX);
        let size = paging::size(query)?;
        let select = format!("{SELECT} WHERE number < ? ORDER BY number DESC LIMIT ?");
        let requests: Vec<ContainmentRequest> = self.database.select(&select, params![before, size + 1])?;
        Ok(paging::page(requests, size, |request| request.number.to_string()))
    }

    pub(super) fn requests_of(&self, campaign: &str) -> Result<Vec<ContainmentRequest>, StoreError> {
        self.database.select(&format!("{SELECT} WHERE campaign = ? ORDER BY number"), [campaign])
    }

    pub(super) fn request(&self, number: i64) -> Result<Option<ContainmentRequest>, StoreError> {
        Ok(self.database.select(&format!("{SELECT} WHERE number = ?"), [number])?.pop())
    }

    /// The state that keeps a request from being sent under the present settings, if any does.
    pub(super) fn obstacle_to(&self, request: &ContainmentRequest) -> Option<RequestState> {
        if self.is_protected(request) {
            Some(RequestState::Protected)
        } else if self.settings.containment.mode == Mode::DryRun {
            Some(RequestState::DryRun)
        } else {
            None
        }
    }

    /// Those whose target is the host's address, at any site.
    pub(super) fn unsent_requests_for(&self, host: Host) -> Result<Vec<ContainmentRequest>, StoreError> {
        let query = format!("{SELECT} WHERE {UNSENT} AND body ->> 'target' = ?");
        self.database.select(&query, [host.address.to_string()])
    }

    /// Oldest first.
    pub(super) fn isolations_of(&self, campaign: &str, host: Host) -> Result<Vec<ContainmentRequest>, StoreError> {
        let query = format!(
            "{SELECT} WHERE campaign = ? AND body ->> 'target' = ? AND body ->> 'site' = ?
             AND body ->> 'action' = 'isolate-host' ORDER BY number"
        );
        self.database.select(&query, params![campaign, host.address.to_string(), host.site])
    }

    /// Gives it a row and an id of its own. [`Self::change_request`] is to give it its first state.
    pub(super) fn file_as_new(&self, request: &mut ContainmentRequest) -> Result<(), StoreError> {
        let insert = "INSERT INTO requests (campaign, body) VALUES (?, '{}')";
        request.number = self.database.insert(insert, [&request.campaign])?;
        request.id = self.tenant.scoped(&format!("request-{}-{}", self.now.0, request.number));
        request.time = self.now;
        request.state = RequestState::Pending;
        Ok(())
    }

    pub(super) fn change_request(
        &self,
        request: &mut ContainmentRequest,
        state: RequestState,
        actor: &str,
    ) -> Result<(), StoreError> {
        if request.state == RequestState::Approved {
            let delete = "DELETE FROM outbox WHERE destination = ? AND id = ?";
            self.database.execute(delete, [SOAR, &request.message_id()])?;
        }
        request.state = state;
        match state {
            RequestState::Approved | RequestState::Rejected => request.decided_by = Some(actor.to_owned()),
            RequestState::Pending | RequestState::DryRun | RequestState::Protected => request.decided_by = None,
            _ => {}
        }
        if state != RequestState::Failed {
            request.problem = None;
        }
        if state == RequestState::Approved {
            self.enqueue(SOAR, &request.message_id(), request)?;
        }
        self.store_request(request)?;
        let mut act = format!("{} {}: {}", name_of(request.action), request.target, name_of(state));
        if let Some(problem) = &request.problem {
            act = format!("{act}, because {problem}");
        }
        self.audit(actor, &request.campaign, act)
    }

    pub(super) fn store_request(&self, request: &ContainmentRequest) -> Result<(), StoreError> {
        let body = serde_json::to_string(request)?;
        self.database.execute("UPDATE requests SET body = ? WHERE number = ?", params![body, request.number])?;
        Ok(())
    }

    fn is_protected(&self, request: &ContainmentRequest) -> bool {
        match (request.action, request.target.parse()) {
            (Action::ResetCredential, _) => self.assets.protects_user(&request.target),
            (Action::IsolateHost, Ok(address)) => self.assets.protects(Host { site: request.site, address }),
            (Action::BlockAddress, Ok(address)) => self.assets.protects_address(address),
            (_, Err(_)) => false,
        }
    }
}
