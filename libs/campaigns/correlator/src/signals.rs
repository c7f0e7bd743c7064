//! Applies what endpoints, identity systems and intelligence say. It may come before or after the flows.

use rusqlite::params;
use spoor_alerts::{Signal, SignalKind, UserOnHost};
use spoor_findings::{Finding, FindingKind};
use spoor_records::{Host, Lease, Time};

use crate::{
    Correlator, Event, Notice, StoreError, campaign::Campaign, correlator::OPEN_SECONDS, links::Link, store::content_id,
};

const DAY_SECONDS: i64 = 86_400;
/// How long before a host's first finding a signal about it still belongs to the campaign.
const LOOK_BACK_SECONDS: i64 = 7 * DAY_SECONDS;

fn corroborates(signal: &Signal) -> bool {
    signal.kind != SignalKind::Intelligence && signal.confidence >= 0.5
}

impl Correlator {
    /// Events that were applied before change nothing.
    pub fn take_events(&mut self, events: &[Event]) -> Result<(), StoreError> {
        self.transact(|| {
            events.iter().try_for_each(|event| match event {
                Event::Signal(signal) => self.take_signal(signal),
                Event::Activity(_) => Ok(()),
                Event::Logon(time, user) => self.take_logon(*time, user),
                Event::Lease(time, lease) => self.take_lease(*time, lease),
            })
        })
    }

    pub(crate) fn signals_of(&self, host: Host, from: Time, to: Time) -> Result<Vec<Signal>, StoreError> {
        let query = "SELECT body FROM signals WHERE host = ? AND time BETWEEN ? AND ? ORDER BY time DESC LIMIT 500";
        self.select(query, params![host.to_string(), from.0, to.0])
    }

    pub(crate) fn users_of(&self, host: Host, since: Time) -> Result<Vec<String>, StoreError> {
        let query = "SELECT json_quote(user) FROM logons WHERE host = ? AND time >= ? ORDER BY time DESC LIMIT 50";
        self.select(query, params![host.to_string(), since.0])
    }

    pub(crate) fn add_known_signals(&self, campaign: &mut Campaign, finding: &Finding) -> Result<(), StoreError> {
        let Finding { host, time, .. } = *finding;
        let signals = self.signals_of(host, time.plus_seconds(-LOOK_BACK_SECONDS), time.plus_seconds(OPEN_SECONDS))?;
        signals.into_iter().rev().for_each(|signal| campaign.add_signal(signal));
        let users = self.users_of(host, time.plus_seconds(-DAY_SECONDS))?;
        users.into_iter().for_each(|user| campaign.add_user(UserOnHost { user, host }));
        Ok(())
    }

    /// A near miss of the model and an endpoint's alarm on the same host, within a day, are a campaign together.
    pub(crate) fn is_corroborated(&self, review: &Finding) -> Result<bool, StoreError> {
        let near =
            self.signals_of(review.host, review.time.plus_seconds(-DAY_SECONDS), review.time.plus_seconds(DAY_SECONDS));
        Ok(!review.evidence.is_empty() && near?.iter().any(corroborates))
    }

    fn take_signal(&self, signal: &Signal) -> Result<(), StoreError> {
        let (host, time) = (signal.host.to_string(), signal.time);
        let row = params![signal.id, host, time.0, serde_json::to_string(signal)?];
        if self.execute("INSERT OR IGNORE INTO signals VALUES (?, ?, ?, ?)", row)? == 0 {
            return Ok(());
        }
        if let Some(finding) = finding_of(signal) {
            self.take_finding(&finding, Some(signal))?;
        }
        if corroborates(signal) {
            let query = "SELECT findings.body FROM findings JOIN campaigns ON campaigns.id = findings.id
                         WHERE host = ? AND time BETWEEN ? AND ? AND +state = 'review' ORDER BY time";
            let window = params![host, time.plus_seconds(-DAY_SECONDS).0, time.plus_seconds(DAY_SECONDS).0];
            for review in self.select::<Finding>(query, window)?.iter().filter(|review| !review.evidence.is_empty()) {
                self.execute("DELETE FROM campaigns WHERE id = ?", [&review.id])?;
                self.join(review, None)?;
            }
        }
        for mut campaign in self.campaigns_around(signal.host, time, LOOK_BACK_SECONDS)? {
            campaign.add_signal(signal.clone());
            self.settle(&mut campaign)?;
        }
        Ok(())
    }

    fn take_logon(&self, time: Time, logon: &UserOnHost) -> Result<(), StoreError> {
        let insert = "INSERT INTO logons VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET time = max(time, excluded.time)";
        self.execute(insert, params![logon.host.to_string(), logon.user, time.0])?;
        for mut campaign in self.campaigns_around(logon.host, time, DAY_SECONDS)? {
            if !campaign.users.contains(logon) {
                campaign.add_user(logon.clone());
                self.settle(&mut campaign)?;
            }
        }
        Ok(())
    }

    /// A campaign follows its machine, so that whoever gets the old address is neither accused nor isolated.
    fn take_lease(&self, time: Time, lease: &Lease) -> Result<(), StoreError> {
        let earlier: Option<(Time, Host)> =
            self.select("SELECT body FROM machines WHERE machine = ?", [&lease.machine])?.pop();
        if earlier.is_some_and(|(since, host)| host == lease.host || time < since) {
            return Ok(());
        }
        let row = params![lease.machine, lease.host.to_string(), time.0, serde_json::to_string(&(time, lease.host))?];
        self.execute("INSERT OR REPLACE INTO machines VALUES (?, ?, ?, ?)", row)?;
        self.tell_graph(&Notice::Lease(lease.clone()))?;

        let Some((since, old)) = earlier else { return Ok(()) };
        let successor = "SELECT coalesce(min(since), ?3) FROM machines WHERE host = ?1 AND since > ?2";
        let until = Time(self.number(successor, params![old.to_string(), since.0, time.0])?);
        for mut campaign in self.campaigns_around(old, until, 0)?.into_iter().filter(|each| each.updated >= since) {
            campaign.hosts.retain(|host| *host != lease.host);
            campaign.hosts.iter_mut().filter(|host| **host == old).for_each(|host| *host = lease.host);
            campaign.add_signal(Signal {
                id: content_id(format!("{time} {}", lease.machine)),
                source: "lease".into(),
                description: format!("{} moved from {old} to {}", lease.machine, lease.host),
                ..Signal::blank(SignalKind::Identity, time, lease.host)
            });
            campaign.told = None;
            self.execute("DELETE FROM links WHERE key = ? AND campaign = ?", [&old.to_string(), &campaign.id])?;
            self.link(&campaign.id, &Link { key: lease.host.to_string(), strong: true })?;
            self.settle(&mut campaign)?;
        }
        Ok(())
    }

    /// The campaigns that name a host, and were open at `time` or were raised within `lead_seconds` of it.
    fn campaigns_around(&self, host: Host, time: Time, lead_seconds: i64) -> Result<Vec<Campaign>, StoreError> {
        let query = "SELECT body FROM campaigns WHERE id IN (SELECT campaign FROM links WHERE key = ? AND strong)
                     AND +updated > ? AND raised <= ? AND state != 'dismissed'";
        let window = params![host.to_string(), time.plus_seconds(-OPEN_SECONDS).0, time.plus_seconds(lead_seconds).0];
        let mut campaigns: Vec<Campaign> = self.select(query, window)?;
        campaigns.retain(|campaign| campaign.hosts.contains(&host));
        Ok(campaigns)
    }
}

/// A listed peer that many hosts use is more likely a mistake in the list, so it is put up for review, once.
fn finding_of(signal: &Signal) -> Option<Finding> {
    let peer = signal.peer.filter(|_| signal.kind == SignalKind::Intelligence)?;
    let (kind, content) = match (signal.is_sighting(), signal.shared_peer) {
        (true, _) => (FindingKind::Compromise, format!("sighting {} {peer} {:?}", signal.host, signal.port)),
        (_, true) => (FindingKind::Review, format!("listed {peer}")),
        _ => return None,
    };
    let Signal { time, host, confidence: score, .. } = *signal;
    Some(Finding { id: content_id(content), kind, time, host, score, evidence: Vec::new(), edges: Default::default() })
}
