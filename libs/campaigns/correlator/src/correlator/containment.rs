//! Requests to a SOAR to isolate a host, reset a credential or block an address. Spoor itself changes nothing.

use rusqlite::params;
use spoor_alerts::Alert;
use spoor_api::{ContainmentRequest, Page, PageQuery, RequestState};
use spoor_records::Host;
use spoor_settings::{ContainmentAction as Action, ContainmentMode as Mode};
use spoor_text::name_of;

use super::{Correlator, outbox::SOAR};
use crate::{StoreError, campaign::Campaign, paging, policy};

/// The actor of what the settings decide, in the audit trail.
const POLICY_ACTOR: &str = "policy";
const SELECT: &str = "SELECT json_set(body, '$.number', number, '$.campaign', campaign) FROM requests";

/// What a request asks for. A campaign asks for each thing once.
#[derive(Clone, PartialEq)]
struct Measure {
    action: Action,
    target: String,
    site: u16,
}

impl Measure {
    fn of(request: &ContainmentRequest) -> Self {
        Self { action: request.action, target: request.target.clone(), site: request.site }
    }

    fn all_for(campaign: &Campaign) -> Vec<Self> {
        let mut measures = Vec::new();
        if !campaign.may_alert() {
            return measures;
        }
        for host in &campaign.hosts {
            measures.push(Self { action: Action::IsolateHost, target: host.address.to_string(), site: host.site });
        }
        for peer in campaign.peers_to_block() {
            if campaign.hosts.iter().all(|host| host.address != peer) {
                measures.push(Self { action: Action::BlockAddress, target: peer.to_string(), site: 0 });
            }
        }
        for logon in &campaign.users {
            measures.push(Self { action: Action::ResetCredential, target: logon.user.clone(), site: 0 });
        }
        measures
    }
}

impl Correlator {
    /// Newest first.
    pub fn requests(&self, query: &PageQuery) -> Result<Page<ContainmentRequest>, StoreError> {
        let before = paging::cursor(query)?.unwrap_or(i64::MAX);
        let size = paging::size(query)?;
        let select = format!("{SELECT} WHERE number < ? ORDER BY number DESC LIMIT ?");
        let requests: Vec<ContainmentRequest> = self.database.select(&select, params![before, size + 1])?;
        Ok(paging::page(requests, size, |request| request.number.to_string()))
    }

    /// Approves or rejects a pending request.
    pub fn decide(&mut self, number: i64, approve: bool, actor: &str) -> Result<ContainmentRequest, StoreError> {
        let mut request = self.request(number)?.ok_or_else(|| StoreError::Unknown(number.to_string()))?;
        if request.state != RequestState::Pending {
            return Err(StoreError::Invalid(format!("the request is {}, not pending", name_of(request.state))));
        }
        if approve && (self.settings.containment.mode == Mode::DryRun || self.is_protected(&request)) {
            return Err(StoreError::Invalid("containment is now a dry run, or the target is now protected".into()));
        }
        let state = if approve { RequestState::Approved } else { RequestState::Rejected };
        self.transact(|| self.change_request(&mut request, state, actor))?;
        Ok(request)
    }

    /// Brings a campaign's requests in line with what it calls for now.
    pub(super) fn update_requests(&self, campaign: &Campaign, alert: &Alert) -> Result<(), StoreError> {
        let wanted = Measure::all_for(campaign);
        let mut requested = Vec::new();
        for mut request in self.requests_of(&campaign.id)? {
            let measure = Measure::of(&request);
            let is_unsent = matches!(request.state, RequestState::Pending | RequestState::Approved);
            if is_unsent && (!wanted.contains(&measure) || self.is_protected(&request)) {
                self.change_request(&mut request, RequestState::Cancelled, POLICY_ACTOR)?;
            }
            if request.state != RequestState::Cancelled {
                requested.push(measure);
            }
        }

        let settings = &self.settings.containment;
        if !policy::calls_for_containment(settings, alert.score, alert.severity, campaign.verdict) {
            return Ok(());
        }
        for measure in wanted {
            if settings.actions.contains(&measure.action) && !requested.contains(&measure) {
                requested.push(measure.clone());
                self.make_request(alert, measure)?;
            }
        }
        Ok(())
    }

    pub(super) fn requests_of(&self, campaign: &str) -> Result<Vec<ContainmentRequest>, StoreError> {
        self.database.select(&format!("{SELECT} WHERE campaign = ? ORDER BY number"), [campaign])
    }

    pub(super) fn mark_request_sent(&self, sent: &ContainmentRequest) -> Result<(), StoreError> {
        match self.request(sent.number)? {
            Some(mut request) => self.change_request(&mut request, RequestState::Sent, "delivery"),
            None => Ok(()),
        }
    }

    fn request(&self, number: i64) -> Result<Option<ContainmentRequest>, StoreError> {
        Ok(self.database.select(&format!("{SELECT} WHERE number = ?"), [number])?.pop())
    }

    fn make_request(&self, alert: &Alert, measure: Measure) -> Result<(), StoreError> {
        let number = self.database.insert("INSERT INTO requests (campaign, body) VALUES (?, '{}')", [&alert.id])?;
        let mut request = ContainmentRequest {
            number,
            id: self.tenant.scoped(&format!("request-{}-{number}", self.now.0)),
            tenant: self.tenant.name.clone(),
            namespace: self.tenant.namespace.clone(),
            campaign: alert.id.clone(),
            time: self.now,
            action: measure.action,
            target: measure.target,
            site: measure.site,
            severity: alert.severity,
            reason: alert.summary.clone(),
            state: RequestState::Pending,
            decided_by: None,
        };
        let state = match self.settings.containment.mode {
            _ if self.is_protected(&request) => RequestState::Protected,
            Mode::DryRun => RequestState::DryRun,
            Mode::Automatic if self.is_under_automatic_limit()? => {
                self.database.execute("UPDATE requests SET automatic_at = ? WHERE number = ?", [self.now.0, number])?;
                RequestState::Approved
            }
            Mode::Automatic | Mode::Approval => RequestState::Pending,
        };
        self.change_request(&mut request, state, POLICY_ACTOR)
    }

    fn is_under_automatic_limit(&self) -> Result<bool, StoreError> {
        let since = self.now.plus_seconds(-policy::AUTOMATIC_CONTAINMENT_SECONDS);
        let recent = self.database.number("SELECT count(*) FROM requests WHERE automatic_at > ?", [since.0])?;
        Ok(recent < self.settings.containment.max_per_hour.into())
    }

    fn change_request(
        &self,
        request: &mut ContainmentRequest,
        state: RequestState,
        actor: &str,
    ) -> Result<(), StoreError> {
        request.state = state;
        if matches!(state, RequestState::Approved | RequestState::Rejected) {
            request.decided_by = Some(actor.to_owned());
        }
        let message_id = request.message_id();
        match state {
            RequestState::Approved => self.enqueue(SOAR, &message_id, request)?,
            RequestState::Cancelled => {
                self.database.execute("DELETE FROM outbox WHERE destination = ? AND id = ?", [SOAR, &message_id])?;
            }
            _ => {}
        }
        let body = serde_json::to_string(request)?;
        self.database.execute("UPDATE requests SET body = ? WHERE number = ?", params![body, request.number])?;
        let act = format!("{} {}: {}", name_of(request.action), request.target, name_of(state));
        self.audit(actor, &request.campaign, act)
    }

    fn is_protected(&self, request: &ContainmentRequest) -> bool {
        if request.action == Action::ResetCredential {
            let protected_users = &self.settings.containment.protected_users;
            return protected_users.iter().any(|user| account_name(user) == account_name(&request.target));
        }
        let Ok(address) = request.target.parse() else { return false };
        self.assets.describe(Host { site: request.site, address }).protected
    }
}

/// `CORP\ada` and `ada@corp.example` are one account, and sources differ in which they write.
fn account_name(user: &str) -> String {
    let user = user.rsplit_once('\\').map_or(user, |(_domain, name)| name);
    let user = user.split_once('@').map_or(user, |(name, _domain)| name);
    user.to_lowercase()
}
