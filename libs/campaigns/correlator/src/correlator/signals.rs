//! Applies what endpoints, identity systems and intelligence say. It may come before or after the flows.

use rusqlite::params;
use spoor_alerts::{Signal, SignalKind, UserOnHost};
use spoor_findings::{Finding, FindingKind};
use spoor_records::{Host, Lease, Time};

use super::{Correlator, outbox::Notice};
use crate::{
    Event, StoreError,
    campaign::Campaign,
    content_id,
    links::Link,
    policy::{self, CORROBORATION_SECONDS, LOGON_LOOK_BACK_SECONDS, OPEN_SECONDS, SIGNAL_LOOK_BACK_SECONDS},
};

impl Correlator {
    /// Events that were applied before change nothing.
    pub fn take_events(&mut self, events: &[Event]) -> Result<(), StoreError> {
        self.transact(|| {
            for event in events {
                match event {
                    Event::Signal(signal) => self.take_signal(signal)?,
                    Event::Activity(_) => {}
                    Event::Logon(time, user) => self.take_logon(*time, user)?,
                    Event::Lease(time, lease) => self.take_lease(*time, lease)?,
                }
            }
            Ok(())
        })
    }

    fn take_signal(&self, signal: &Signal) -> Result<(), StoreError> {
        let insert = "INSERT OR IGNORE INTO signals (id, host, time, body) VALUES (?, ?, ?, ?)";
        let row = params![signal.id, signal.host.to_string(), signal.time.0, serde_json::to_string(signal)?];
        let is_new = self.database.execute(insert, row)? > 0;
        if !is_new {
            return Ok(());
        }
        if let Some(finding) = finding_of(signal) {
            self.take_finding(&finding, Some(signal))?;
        }
        if policy::corroborates(signal) {
            self.promote_review_items(signal)?;
        }
        for mut campaign in self.campaigns_around(signal.host, signal.time, SIGNAL_LOOK_BACK_SECONDS)? {
            campaign.add_signal(signal.clone());
            self.save(&mut campaign)?;
        }
        Ok(())
    }

    /// Makes campaigns of the model's near misses that a signal corroborates.
    fn promote_review_items(&self, signal: &Signal) -> Result<(), StoreError> {
        let query = "SELECT findings.body FROM findings JOIN campaigns ON campaigns.id = findings.id
                     WHERE host = ? AND time BETWEEN ? AND ? AND +state = 'review' ORDER BY time";
        let from = signal.time.plus_seconds(-CORROBORATION_SECONDS);
        let to = signal.time.plus_seconds(CORROBORATION_SECONDS);
        for review in self.database.select::<Finding>(query, params![signal.host.to_string(), from.0, to.0])? {
            if !review.evidence.is_empty() {
                self.database.execute("DELETE FROM campaigns WHERE id = ?", [&review.id])?;
                self.join(&review, None)?;
            }
        }
        Ok(())
    }

    fn take_logon(&self, time: Time, logon: &UserOnHost) -> Result<(), StoreError> {
        let insert = "INSERT INTO logons (host, user, time) VALUES (?, ?, ?)
                      ON CONFLICT DO UPDATE SET time = max(time, excluded.time)";
        self.database.execute(insert, params![logon.host.to_string(), logon.user, time.0])?;
        for mut campaign in self.campaigns_around(logon.host, time, LOGON_LOOK_BACK_SECONDS)? {
            if !campaign.users.contains(logon) {
                campaign.add_user(logon.clone());
                self.save(&mut campaign)?;
            }
        }
        Ok(())
    }

    /// A campaign follows its machine, so that whoever gets the old address is neither accused nor isolated.
    fn take_lease(&self, time: Time, lease: &Lease) -> Result<(), StoreError> {
        self.follow_lease(time, lease)?;
        let earlier: Option<(Time, Host)> =
            self.database.select("SELECT body FROM machines WHERE machine = ?", [&lease.machine])?.pop();
        if earlier.is_some_and(|(since, host)| host == lease.host || time < since) {
            return Ok(());
        }
        let insert = "INSERT OR REPLACE INTO machines (machine, host, since, body) VALUES (?, ?, ?, ?)";
        let row = params![lease.machine, lease.host.to_string(), time.0, serde_json::to_string(&(time, lease.host))?];
        self.database.execute(insert, row)?;
        self.enqueue_notice(&Notice::Lease(lease.clone()))?;

        let Some((since, old_host)) = earlier else { return Ok(()) };
        // The machine had its old address until another took it, or else until now.
        let successor = "SELECT coalesce(min(since), ?3) FROM machines WHERE host = ?1 AND since > ?2";
        let until = Time(self.database.number(successor, params![old_host.to_string(), since.0, time.0])?);
        for mut campaign in self.campaigns_around(old_host, until, 0)? {
            if campaign.updated < since {
                continue;
            }
            campaign.move_host(old_host, lease.host);
            campaign.add_signal(Signal {
                id: content_id(format!("{time} {}", lease.machine)),
                source: "lease".into(),
                description: format!("{} moved from {old_host} to {}", lease.machine, lease.host),
                ..Signal::blank(SignalKind::Identity, time, lease.host)
            });
            let unlink = "DELETE FROM links WHERE key = ? AND campaign = ?";
            self.database.execute(unlink, [&old_host.to_string(), &campaign.id])?;
            self.link(&campaign.id, &Link { key: lease.host.to_string(), strong: true })?;
            self.save(&mut campaign)?;
        }
        Ok(())
    }

    /// The campaigns that name a host, and were open at `time` or were raised within `lead_seconds` of it.
    fn campaigns_around(&self, host: Host, time: Time, lead_seconds: i64) -> Result<Vec<Campaign>, StoreError> {
        let query = "SELECT body FROM campaigns WHERE id IN (SELECT campaign FROM links WHERE key = ? AND strong)
                     AND +updated > ? AND raised <= ? AND state != 'dismissed'";
        let window = params![host.to_string(), time.plus_seconds(-OPEN_SECONDS).0, time.plus_seconds(lead_seconds).0];
        let mut campaigns: Vec<Campaign> = self.database.select(query, window)?;
        campaigns.retain(|campaign| campaign.hosts.contains(&host));
        Ok(campaigns)
    }
}

/// A listed peer that many hosts use is more likely a mistake in the list, so it is put up for review, once.
fn finding_of(signal: &Signal) -> Option<Finding> {
    let peer = signal.peer.filter(|_| signal.kind == SignalKind::Intelligence)?;
    let (kind, content) = if policy::is_sighting(signal) {
        (FindingKind::Compromise, format!("sighting {} {peer} {:?}", signal.host, signal.port))
    } else if signal.shared_peer {
        (FindingKind::Review, format!("listed {peer}"))
    } else {
        return None;
    };
    let Signal { time, host, confidence: score, .. } = *signal;
    Some(Finding { id: content_id(content), kind, time, host, score, evidence: Vec::new(), edges: Default::default() })
}
