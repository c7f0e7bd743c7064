//! Requests to a SOAR to isolate a host, reset a credential or block an address. Spoor itself changes nothing.

use rusqlite::params;
use serde::{Deserialize, Serialize};
use spoor_alerts::Alert;
use spoor_findings::Judgement;
use spoor_records::{Host, Time};
use spoor_settings::{ContainmentAction as Action, ContainmentMode as Mode, Severity};
use spoor_text::name_of;

use crate::{Correlator, SOAR, StoreError, campaign::Campaign, story};

const POLICY: &str = "policy";
const SELECT: &str = "SELECT json_set(body, '$.number', number, '$.campaign', campaign) FROM requests";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub number: i64,
    pub tenant: String,
    pub campaign: String,
    pub time: Time,
    pub action: Action,
    /// An address or a user's name.
    pub target: String,
    pub site: u16,
    pub severity: Severity,
    pub reason: String,
    pub state: RequestState,
    pub decided_by: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RequestState {
    DryRun,
    Protected,
    /// Waits for an analyst.
    Pending,
    /// In the outbox.
    Approved,
    Sent,
    Rejected,
    /// Its campaign no longer calls for it.
    Cancelled,
}

impl Request {
    fn message_id(&self) -> String {
        format!("request-{}-{}", self.time.0, self.number)
    }

    fn key(&self) -> (Action, String, u16) {
        (self.action, self.target.clone(), self.site)
    }
}

impl Correlator {
    /// Brings a campaign's requests in line with what it calls for now.
    pub(crate) fn contain(&self, campaign: &Campaign, alert: &Alert, live: bool) -> Result<(), StoreError> {
        let policy = &self.settings.containment;
        let mut wanted = Vec::new();
        if live {
            let hosts = campaign.hosts.iter().map(|host| (Action::IsolateHost, host.address.to_string(), host.site));
            let peers = story::to_block(campaign).into_iter().filter(|peer| !alert.hosts.contains(peer));
            let users = campaign.users.iter().map(|each| (Action::ResetCredential, each.user.clone(), 0));
            wanted.extend(hosts.chain(peers.map(|peer| (Action::BlockAddress, peer.to_string(), 0))).chain(users));
        }
        let mut known = Vec::new();
        for mut request in self.requests_of(&campaign.id)? {
            let unsent = matches!(request.state, RequestState::Pending | RequestState::Approved);
            if unsent && (!wanted.contains(&request.key()) || self.is_protected(&request)) {
                self.change_request(&mut request, RequestState::Cancelled, POLICY)?;
            }
            known.extend((request.state != RequestState::Cancelled).then(|| request.key()));
        }

        let certain = alert.score * 100.0 >= f32::from(policy.min_score) && alert.severity >= policy.min_severity;
        if !certain && campaign.verdict != Some(Judgement::TruePositive) {
            return Ok(());
        }
        for key in wanted.into_iter().filter(|(action, ..)| policy.actions.contains(action)) {
            if !known.contains(&key) {
                known.push(key.clone());
                self.make_request(alert, key)?;
            }
        }
        Ok(())
    }

    /// Approves or rejects a pending request.
    pub fn decide(&mut self, number: i64, approve: bool, actor: &str) -> Result<Request, StoreError> {
        let mut request = self.request(number)?.ok_or_else(|| StoreError::Unknown(number.to_string()))?;
        if request.state != RequestState::Pending {
            return Err(StoreError::Invalid(format!("the request is {}, not pending", name_of(request.state))));
        }
        if approve && (self.settings.containment.mode == Mode::DryRun || self.is_protected(&request)) {
            return Err(StoreError::Invalid("containment is now a dry run, or the target is now protected".into()));
        }
        let state = if approve { RequestState::Approved } else { RequestState::Rejected };
        self.transact(|| self.change_request(&mut request, state, actor)).map(|()| request)
    }

    /// Newest first.
    pub fn requests(&self, before: i64, limit: u32) -> Result<Vec<Request>, StoreError> {
        self.select(&format!("{SELECT} WHERE number < ? ORDER BY number DESC LIMIT ?"), params![before, limit])
    }

    pub fn requests_of(&self, campaign: &str) -> Result<Vec<Request>, StoreError> {
        self.select(&format!("{SELECT} WHERE campaign = ? ORDER BY number"), [campaign])
    }

    pub fn mark_request_sent(&self, sent: &Request) -> Result<(), StoreError> {
        self.request(sent.number)?
            .map_or(Ok(()), |mut request| self.change_request(&mut request, RequestState::Sent, "delivery"))
    }

    fn request(&self, number: i64) -> Result<Option<Request>, StoreError> {
        Ok(self.select(&format!("{SELECT} WHERE number = ?"), [number])?.pop())
    }

    fn make_request(&self, alert: &Alert, (action, target, site): (Action, String, u16)) -> Result<(), StoreError> {
        self.execute("INSERT INTO requests (campaign, body) VALUES (?, '{}')", [&alert.id])?;
        let mut request = Request {
            number: self.database.last_insert_rowid(),
            tenant: self.tenant.clone(),
            campaign: alert.id.clone(),
            time: self.now,
            action,
            target,
            site,
            severity: alert.severity,
            reason: alert.summary.clone(),
            state: RequestState::Pending,
            decided_by: None,
        };
        let policy = &self.settings.containment;
        let last_hour =
            self.number("SELECT count(*) FROM requests WHERE automatic_at > ?", [self.now.plus_seconds(-3600).0])?;
        let state = match policy.mode {
            _ if self.is_protected(&request) => RequestState::Protected,
            Mode::DryRun => RequestState::DryRun,
            Mode::Automatic if last_hour < policy.max_per_hour.into() => {
                self.execute("UPDATE requests SET automatic_at = ? WHERE number = ?", [self.now.0, request.number])?;
                RequestState::Approved
            }
            Mode::Automatic | Mode::Approval => RequestState::Pending,
        };
        self.change_request(&mut request, state, POLICY)
    }

    fn change_request(&self, request: &mut Request, state: RequestState, actor: &str) -> Result<(), StoreError> {
        request.state = state;
        if matches!(state, RequestState::Approved | RequestState::Rejected) {
            request.decided_by = Some(actor.to_owned());
        }
        match state {
            RequestState::Approved => self.enqueue(SOAR, &request.message_id(), request)?,
            RequestState::Cancelled => {
                self.execute("DELETE FROM outbox WHERE destination = ? AND id = ?", [SOAR, &request.message_id()])?;
            }
            _ => {}
        }
        self.execute(
            "UPDATE requests SET body = ? WHERE number = ?",
            params![serde_json::to_string(request)?, request.number],
        )?;
        self.audit(
            actor,
            &request.campaign,
            format!("{} {}: {}", name_of(request.action), request.target, name_of(state)),
        )
    }

    fn is_protected(&self, request: &Request) -> bool {
        if request.action != Action::ResetCredential {
            return request
                .target
                .parse()
                .is_ok_and(|address| self.assets.describe(Host { site: request.site, address }).protected);
        }
        // `CORP\ada` and `ada@corp.example` are one account, and sources differ in which they write.
        let bare = |user: &str| user.rsplit('\\').next().and_then(|user| user.split('@').next()).map(str::to_lowercase);
        self.settings.containment.protected_users.iter().any(|user| bare(user) == bare(&request.target))
    }
}
