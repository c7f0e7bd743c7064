//! Rules that hide campaigns for a time. Nothing is deleted, and a campaign that outgrows its rules alerts.

use std::net::IpAddr;

use ipnet::IpNet;
use rusqlite::params;
use serde::{Deserialize, Serialize};
use spoor_findings::{Behaviour, Evidence, Finding};
use spoor_records::{Host, Time};
use spoor_settings::range;

use crate::{Correlator, StoreError, campaign::Campaign};

const MAX_RULES: usize = 1000;
const MAX_SECONDS: i64 = 366 * 86_400;

/// Evidence is covered when it meets every condition that is given.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub reason: String,
    pub expires: Time,
    #[serde(default, deserialize_with = "range::optional")]
    pub host: Option<IpNet>,
    #[serde(default, deserialize_with = "range::optional")]
    pub peer: Option<IpNet>,
    pub port: Option<u16>,
    pub behaviour: Option<Behaviour>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Suppression {
    pub number: i64,
    pub author: String,
    pub rule: Rule,
}

impl Rule {
    fn covers(&self, host: Host, peer: Option<IpAddr>, port: Option<u16>, behaviour: Option<Behaviour>) -> bool {
        self.host.is_none_or(|range| range.contains(&host.address))
            && self.peer.is_none_or(|range| peer.is_some_and(|peer| range.contains(&peer)))
            && self.port.is_none_or(|own| port == Some(own))
            && self.behaviour.is_none_or(|own| behaviour == Some(own))
    }

    fn covers_edge(&self, edge: &Evidence) -> bool {
        self.covers(edge.client, Some(edge.server.address), edge.port, Some(edge.behaviour))
    }

    /// What the rule covers, in words.
    pub fn conditions(&self) -> String {
        let conditions = [
            self.behaviour.map(spoor_text::name_of),
            self.host.map(|host| format!("from {host}")),
            self.peer.map(|peer| format!("to {peer}")),
            self.port.map(|port| format!("on port {port}")),
        ];
        conditions.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    fn touches(&self, campaign: &Campaign) -> bool {
        campaign.evidence.iter().any(|edge| self.covers_edge(edge))
            || campaign.signals.iter().any(|signal| self.covers(signal.host, signal.peer, signal.port, None))
    }
}

impl Correlator {
    pub fn suppress(&mut self, rule: Rule, actor: &str) -> Result<i64, StoreError> {
        let conditions = rule.conditions();
        let mistakes = [
            (rule.reason.trim().is_empty() || rule.reason.len() > 1000, "a rule needs a reason of at most 1,000 bytes"),
            (conditions.is_empty(), "a rule needs a host, a peer, a port or a behaviour"),
            (
                rule.expires <= self.now || rule.expires > self.now.plus_seconds(MAX_SECONDS),
                "a rule must expire within a year",
            ),
            (self.suppressions.len() >= MAX_RULES, "there are 1,000 rules already"),
        ];
        if let Some((_, mistake)) = mistakes.into_iter().find(|(made, _)| *made) {
            return Err(StoreError::Invalid(mistake.into()));
        }
        let suppression = Suppression { number: 0, author: actor.to_owned(), rule: rule.clone() };
        let body = serde_json::to_string(&suppression)?;
        self.suppressions.push(suppression);
        let outcome = self.transact(|| {
            self.execute("INSERT INTO suppressions (expires, body) VALUES (?, ?)", params![rule.expires.0, body])?;
            let number = self.database.last_insert_rowid();
            let until = rule.expires.whole_seconds();
            self.audit(
                actor,
                "suppressions",
                format!("added rule {number}, {conditions}, until {until}: {}", rule.reason),
            )?;
            self.settle_all(|campaign| rule.touches(campaign)).map(|()| number)
        });
        self.load_suppressions().and(outcome)
    }

    pub fn end_suppression(&mut self, number: i64, actor: &str) -> Result<(), StoreError> {
        let place = self.suppressions.iter().position(|suppression| suppression.number == number);
        self.suppressions.remove(place.ok_or_else(|| StoreError::Unknown(number.to_string()))?);
        let outcome = self.transact(|| {
            self.execute("DELETE FROM suppressions WHERE number = ?", [number])?;
            self.audit(actor, "suppressions", format!("ended rule {number}"))?;
            self.settle_suppressed(Time(i64::MAX))
        });
        self.load_suppressions().and(outcome)
    }

    pub fn load_suppressions(&mut self) -> Result<(), StoreError> {
        self.suppressions = self.select("SELECT json_set(body, '$.number', number) FROM suppressions", [])?;
        Ok(())
    }

    pub fn end_expired_suppressions(&mut self) -> Result<(), StoreError> {
        if self.suppressions.iter().all(|suppression| suppression.rule.expires > self.now) {
            return Ok(());
        }
        self.transact(|| {
            self.execute("DELETE FROM suppressions WHERE expires <= ?", [self.now.0])?;
            self.settle_suppressed(self.now)
        })?;
        self.load_suppressions()
    }

    fn settle_suppressed(&self, ending_by: Time) -> Result<(), StoreError> {
        let ids: Vec<String> =
            self.select("SELECT json_quote(id) FROM campaigns WHERE suppressed_until <= ?", [ending_by.0])?;
        ids.iter().try_for_each(|id| self.settle(&mut self.find(id)?))
    }

    /// Until when every piece of evidence and every hostile signal is covered, if they all are.
    pub(crate) fn suppressed_until(&self, campaign: &Campaign) -> Result<Option<Time>, StoreError> {
        let rules = || self.suppressions.iter().map(|each| &each.rule).filter(|rule| rule.expires > self.now);
        if !rules().any(|rule| rule.touches(campaign)) {
            return Ok(None);
        }
        let until = |covers: &dyn Fn(&Rule) -> bool| rules().filter(|rule| covers(rule)).map(|rule| rule.expires).max();
        // The campaign itself keeps only a sample of its evidence.
        let findings: Vec<Finding> = self.select("SELECT body FROM findings WHERE campaign = ?", [&campaign.id])?;
        let edges =
            findings.iter().flat_map(|finding| &finding.evidence).map(|edge| until(&|rule| rule.covers_edge(edge)));
        let hostile = campaign.signals.iter().filter(|signal| signal.confidence >= 0.5 || campaign.review);
        let signals = hostile.map(|signal| until(&|rule| rule.covers(signal.host, signal.peer, signal.port, None)));
        // `None` is the least, so one uncovered item decides.
        Ok(edges.chain(signals).min().flatten())
    }
}
