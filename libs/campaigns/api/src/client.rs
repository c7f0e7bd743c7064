//! Calls one tenant's API.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use spoor_http::{Egress, EgressPolicy, Endpoint, Http, Tls};
use spoor_text::{name_of, printable};

use crate::{
    CampaignDetail, ContainmentRequest, Decision, ErrorBody, HostSelection, Page, PageQuery, QueueItem, QueueQuery,
    Rule, RuleAdded, RulePreview, Status, SuggestedRules, SuppressionList, TestAlertQuery, TestAlertQueued,
    VerdictBody, token_lines,
};

const NO_CONTENT: u16 = 204;

const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Client {
    url: String,
    authorization: String,
    http: Http,
}

impl Client {
    /// `tokens` is the text of a file of tokens, whose first is used.
    pub fn new(url: &str, tokens: &str) -> Result<Self> {
        let token = token_lines(tokens).first().context("the token is empty")?.token;
        // The person at the keyboard chose this host, so it may well be this machine.
        let allow = vec![Endpoint::parse(url, &["https", "http"])?.host];
        let egress = Egress { policy: EgressPolicy { allow, ..EgressPolicy::default() }, ..Egress::default() };
        let http = Http::new(&egress, Tls::load(&egress, None, None)?, TIMEOUT)?;
        Ok(Self { url: url.trim_end_matches('/').to_owned(), authorization: format!("Bearer {token}"), http })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn status(&self) -> Result<Status> {
        self.call("GET", "status", "")
    }

    pub fn campaigns(&self, query: &QueueQuery) -> Result<Page<QueueItem>> {
        self.call("GET", &format!("campaigns?{}", serde_urlencoded::to_string(query)?), "")
    }

    pub fn campaign(&self, id: &str) -> Result<CampaignDetail> {
        self.call("GET", &campaign_path(id)?, "")
    }

    pub fn give_verdict(&self, id: &str, verdict: &VerdictBody) -> Result<CampaignDetail> {
        self.call("PUT", &format!("{}/verdict", campaign_path(id)?), &serde_json::to_string(verdict)?)
    }

    /// `None` if the verdict had outlived its campaign.
    pub fn undo_verdict(&self, id: &str) -> Result<Option<CampaignDetail>> {
        self.call("DELETE", &format!("{}/verdict", campaign_path(id)?), "")
    }

    pub fn requests(&self, query: &PageQuery) -> Result<Page<ContainmentRequest>> {
        self.call("GET", &format!("requests?{}", serde_urlencoded::to_string(query)?), "")
    }

    pub fn decide(&self, number: i64, decision: Decision) -> Result<ContainmentRequest> {
        self.call("POST", &format!("requests/{number}/{}", name_of(decision)), "")
    }

    pub fn suppressions(&self) -> Result<SuppressionList> {
        self.call("GET", "suppressions", "")
    }

    pub fn suggest_rules(&self, id: &str) -> Result<SuggestedRules> {
        self.call("GET", &format!("{}/suggested-rules", campaign_path(id)?), "")
    }

    pub fn preview_rules(&self, rules: &[Rule]) -> Result<RulePreview> {
        self.call("POST", "suppressions/preview", &serde_json::to_string(rules)?)
    }

    pub fn suppress(&self, rule: &Rule) -> Result<RuleAdded> {
        self.call("POST", "suppressions", &serde_json::to_string(rule)?)
    }

    pub fn end_suppression(&self, number: i64) -> Result<()> {
        self.call("DELETE", &format!("suppressions/{number}"), "")
    }

    /// Returns the campaign without them.
    pub fn remove_hosts(&self, id: &str, hosts: &HostSelection) -> Result<CampaignDetail> {
        self.call("POST", &format!("{}/remove-hosts", campaign_path(id)?), &serde_json::to_string(hosts)?)
    }

    /// Returns the new campaign of those hosts.
    pub fn split(&self, id: &str, hosts: &HostSelection) -> Result<CampaignDetail> {
        self.call("POST", &format!("{}/split", campaign_path(id)?), &serde_json::to_string(hosts)?)
    }

    pub fn send_test_alert(&self, query: &TestAlertQuery) -> Result<TestAlertQueued> {
        self.call("POST", &format!("test-alert?{}", serde_urlencoded::to_string(query)?), "")
    }

    fn call<T: DeserializeOwned>(&self, method: &str, path: &str, body: &str) -> Result<T> {
        let url = format!("{}/api/v1/{path}", self.url);
        let reply = self.http.send(method, &url, &[("authorization", &self.authorization)], body)?;
        if !reply.is_success() {
            let reason = match serde_json::from_slice(&reply.body) {
                Ok(ErrorBody { error }) => printable(&error),
                Err(_) => "is it Spoor's?".to_owned(),
            };
            bail!("the API answered {}: {reason}", reply.status);
        }
        let json = if reply.status == NO_CONTENT { b"null" } else { &reply.body[..] };
        serde_json::from_slice(json).context("cannot read the API's answer")
    }
}

/// The id goes into the path as it is, so it must not be able to name another path.
fn campaign_path(id: &str) -> Result<String> {
    let is_plain = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    ensure!(is_plain, "{id:?} is not a campaign's id: expected letters, digits and hyphens");
    Ok(format!("campaigns/{id}"))
}
