//! Keeps the model's scores for each host, step and day.

use std::{collections::BTreeMap, net::IpAddr};

use foldhash::HashMap;
use spoor_graph::{Names, STEP_SECONDS, Snapshot, Watcher};
use spoor_model::fit::EdgeLabel;
use spoor_types::{
    Finding, Time,
    inference::{Candidates, Embedded, Scored},
};

use crate::{Case, labels::Labels};

/// One host on one day (UTC).
#[derive(Clone, Copy, Debug)]
pub(crate) struct HostDay {
    pub host: IpAddr,
    /// The intruder's traffic was in view; or, where only victims are labelled, its campaign was running.
    pub hostile: bool,
    /// The highest log-odds of the whole model, or of the screen if the host never passed it.
    pub peak: f32,
    pub screen_peak: f32,
}

pub(crate) struct Recorder {
    labels: Labels,
    screen: f32,
    days: HashMap<(IpAddr, i64), HostDay>,
    /// Log-odds of clean hosts in the steps where they passed the screen.
    clean_steps: BTreeMap<(IpAddr, i64), f32>,
    pub counts: Counts,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counts {
    pub clean_steps: u64,
    pub clean_passed: u64,
    pub hostile_steps: u64,
    pub hostile_passed: u64,
}

impl Recorder {
    pub fn new(case: &Case, screen: f32) -> Self {
        Self {
            labels: Labels::new(case),
            screen,
            days: HashMap::default(),
            clean_steps: BTreeMap::new(),
            counts: Counts::default(),
            findings: Vec::new(),
        }
    }

    pub fn host_days(&self) -> Vec<HostDay> {
        let mut days: Vec<_> = self.days.iter().collect();
        days.sort_by_key(|&(key, _)| key);
        days.into_iter().map(|(_, day)| *day).collect()
    }

    pub fn clean_steps_above(&self, threshold: f32) -> u64 {
        self.clean_steps.values().filter(|&&logit| logit >= threshold).count() as u64
    }

    /// `None` for a moment that is neither clean nor known to be hostile.
    fn day(&mut self, names: Names, snapshot: &Snapshot, row: usize) -> Option<&mut HostDay> {
        let (host, now) = (names.host(snapshot, row).address, names.time());
        let hostile = !self.labels.is_clean(host, now);
        let in_view = || {
            snapshot
                .span(row)
                .any(|edge| matches!(self.labels.edge(host, names.edge(snapshot, edge), now), EdgeLabel::Hostile(_)))
        };
        if hostile && !if self.labels.has_edges() { in_view() } else { self.labels.is_under_attack(host, now) } {
            return None;
        }
        // The clean and the hostile part of the day of a compromise are kept apart.
        let key = (host, 2 * now.0.div_euclid(86_400 * Time::MICROS_PER_SECOND) + i64::from(hostile));
        Some(self.days.entry(key).or_insert(HostDay { host, hostile, peak: -50.0, screen_peak: -50.0 }))
    }
}

impl Watcher for Recorder {
    fn finding(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    fn embedded(&mut self, names: Names, snapshot: &Snapshot, embedded: &Embedded) {
        let is_sweep = names.time().0 % (STEP_SECONDS * Time::MICROS_PER_SECOND) == 0;
        for (row, &logit) in embedded.screen.iter().enumerate() {
            let passes = logit > self.screen;
            let Some(day) = self.day(names, snapshot, row) else { continue };
            day.screen_peak = day.screen_peak.max(logit);
            if !passes {
                day.peak = day.peak.max(logit);
            }
            let hostile = day.hostile;
            let Counts { clean_steps, clean_passed, hostile_steps, hostile_passed } = &mut self.counts;
            let (steps, passed) = if hostile { (hostile_steps, hostile_passed) } else { (clean_steps, clean_passed) };
            *steps += u64::from(is_sweep);
            *passed += u64::from(is_sweep && passes);
        }
    }

    fn scored(&mut self, names: Names, snapshot: &Snapshot, _: &Candidates, scored: &Scored) {
        let step = (names.time().0 - 1).div_euclid(STEP_SECONDS * Time::MICROS_PER_SECOND);
        for (row, &logit) in scored.logits.iter().enumerate() {
            let Some(day) = self.day(names, snapshot, row) else { continue };
            day.peak = day.peak.max(logit);
            if !day.hostile {
                let key = (day.host, step);
                let highest = self.clean_steps.entry(key).or_insert(logit);
                *highest = highest.max(logit);
            }
        }
    }
}
