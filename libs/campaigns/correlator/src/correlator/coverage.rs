//! Whether the suppression rules cover a campaign.

use std::net::IpAddr;

use spoor_alerts::Signal;
use spoor_api::Rule;
use spoor_findings::{Behaviour, Evidence, Finding};
use spoor_records::{Host, Time};

use super::Correlator;
use crate::{StoreError, campaign::Campaign, policy};

/// A piece of evidence or a signal, as a rule sees it.
struct Activity {
    host: Host,
    peer: Option<IpAddr>,
    port: Option<u16>,
    behaviour: Option<Behaviour>,
}

impl Activity {
    fn of_evidence(edge: &Evidence) -> Self {
        Self { host: edge.client, peer: Some(edge.server.address), port: edge.port, behaviour: Some(edge.behaviour) }
    }

    fn of_signal(signal: &Signal) -> Self {
        Self { host: signal.host, peer: signal.peer, port: signal.port, behaviour: None }
    }

    fn is_covered_by(&self, rule: &Rule) -> bool {
        rule.host.is_none_or(|range| range.contains(&self.host.address))
            && rule.peer.is_none_or(|range| self.peer.is_some_and(|peer| range.contains(&peer)))
            && rule.port.is_none_or(|port| self.port == Some(port))
            && rule.behaviour.is_none_or(|behaviour| self.behaviour == Some(behaviour))
    }
}

pub(super) fn covers_part_of(rule: &Rule, campaign: &Campaign) -> bool {
    campaign.evidence.iter().any(|edge| Activity::of_evidence(edge).is_covered_by(rule))
        || campaign.signals.iter().any(|signal| Activity::of_signal(signal).is_covered_by(rule))
}

impl Correlator {
    /// Until when every piece of evidence and every hostile signal is covered, if they all are.
    pub(super) fn suppressed_until(&self, campaign: &Campaign) -> Result<Option<Time>, StoreError> {
        let rules: Vec<&Rule> =
            self.suppressions.iter().map(|each| &each.rule).filter(|rule| rule.expires > self.now).collect();
        if !rules.iter().any(|rule| covers_part_of(rule, campaign)) {
            return Ok(None);
        }

        // The campaign itself keeps only a sample of its evidence.
        let mut activities = Vec::new();
        for finding in
            self.database.select::<Finding>("SELECT body FROM findings WHERE campaign = ?", [&campaign.id])?
        {
            activities.extend(finding.evidence.iter().map(Activity::of_evidence));
        }
        for signal in &campaign.signals {
            if policy::is_hostile(signal) || campaign.review {
                activities.push(Activity::of_signal(signal));
            }
        }

        let mut covered_until = Vec::new();
        for activity in &activities {
            match rules.iter().filter(|rule| activity.is_covered_by(rule)).map(|rule| rule.expires).max() {
                Some(latest_expiry) => covered_until.push(latest_expiry),
                None => return Ok(None),
            }
        }
        Ok(covered_until.into_iter().min())
    }
}
