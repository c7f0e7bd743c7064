//! Scores alerts as an analyst would count them.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use serde::Serialize;
use spoor_alerts::Alert;
use spoor_records::Time;
use spoor_simulator::truth::Truth;

/// A victim still counts as named this long after its campaign's last flow.
const GRACE_SECONDS: i64 = 86_400;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Tally {
    pub campaigns: usize,
    pub found: usize,
    /// Found campaigns whose named victims all share one id, which names no other campaign's victim.
    pub whole: usize,
    pub victims: usize,
    pub named: usize,
    pub stages: usize,
    pub stages_found: usize,
    /// Days on which a clean host, or a victim before its compromise, is named; summed over hosts.
    pub false_host_days: usize,
    pub clean_host_days: u64,
    /// Seconds from each found campaign's first flow to its first alert.
    pub delays: Vec<f64>,
    pub missed: Vec<String>,
}

impl Tally {
    /// Also returns when each victim was first named.
    pub(super) fn count(truth: &Truth, alerts: &[Alert]) -> (Self, BTreeMap<IpAddr, Time>) {
        let victims: BTreeMap<_, _> = truth
            .campaigns
            .iter()
            .flat_map(|c| c.victims.iter().map(move |(host, &since)| (*host, (since, c))))
            .collect();
        let mut named: BTreeMap<IpAddr, Time> = BTreeMap::new();
        let mut members: BTreeMap<&str, BTreeSet<IpAddr>> = BTreeMap::new();
        let (mut false_days, mut stages) = (BTreeSet::new(), BTreeSet::new());
        for alert in alerts {
            for &host in alert.hosts.iter().filter(|host| !truth.ignore.contains(host)) {
                match victims.get(&host).filter(|&&(since, _)| alert.time >= since) {
                    None => _ = false_days.insert((host, alert.time.0.div_euclid(86_400 * Time::MICROS_PER_SECOND))),
                    Some(&(_, campaign)) if alert.time <= campaign.until.plus_seconds(GRACE_SECONDS) => {
                        named.entry(host).or_insert(alert.time);
                        members.entry(&alert.id).or_default().insert(host);
                        let reported = |stage: &&String| alert.stages.iter().any(|own| own.name() == *stage);
                        stages.extend(campaign.stages.iter().filter(reported).map(|stage| (&campaign.name, stage)));
                    }
                    Some(_) => {}
                }
            }
        }

        let mut tally = Self {
            campaigns: truth.campaigns.len(),
            victims: victims.len(),
            named: named.len(),
            stages: truth.campaigns.iter().map(|campaign| campaign.stages.len()).sum(),
            stages_found: stages.len(),
            false_host_days: false_days.len(),
            clean_host_days: truth.clean_host_days,
            ..Self::default()
        };
        for campaign in &truth.campaigns {
            let hits: BTreeSet<IpAddr> =
                campaign.victims.keys().filter(|host| named.contains_key(host)).copied().collect();
            let Some((first, began)) = hits.iter().map(|host| named[host]).min().zip(campaign.victims.values().min())
            else {
                tally.missed.push(campaign.name.clone());
                continue;
            };
            tally.found += 1;
            tally.whole += usize::from(members.values().any(|hosts| *hosts == hits));
            tally.delays.push(first.seconds() - began.seconds());
        }
        (tally, named)
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.campaigns += other.campaigns;
        self.found += other.found;
        self.whole += other.whole;
        self.victims += other.victims;
        self.named += other.named;
        self.stages += other.stages;
        self.stages_found += other.stages_found;
        self.false_host_days += other.false_host_days;
        self.clean_host_days += other.clean_host_days;
        self.delays.extend(&other.delays);
        self.missed.extend(other.missed.iter().cloned());
    }
}
