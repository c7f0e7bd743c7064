//! Judges the files that endpoint events name, with a tenant's malware model.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Mutex, PoisonError},
};

use spoor_alerts::{Signal, SignalKind};
use spoor_assessment::{Attribution, platform_list};
use spoor_attribution::{Model, Report, ReportStore, explain::THOROUGH};
use spoor_records::Time;

use crate::{Event, store::content_id};

const MAX_EXPLAINED: usize = 2_000;
const CONTRIBUTIONS: usize = 8;
/// A file that keeps running on a host is a new signal this often.
const REPEAT_MICROS: i64 = 3600 * Time::MICROS_PER_SECOND;

pub struct Attributor {
    model: Model,
    report_store: ReportStore,
    threshold: f32,
    /// An explanation runs the model a thousand times, and an outbreak names one file on many hosts.
    explained: Mutex<HashMap<String, (Report, Attribution)>>,
}

impl Attributor {
    /// Hashes are looked up on the shelf, and a file is dangerous from the risk `threshold` on.
    pub fn new(model: Model, report_store: ReportStore, threshold: f32) -> Self {
        Self { model, report_store, threshold, explained: Mutex::default() }
    }

    /// A signal for each file that a detection names, and for each dangerous one in routine activity.
    pub fn follow_up(&self, events: &[Event]) -> Vec<Event> {
        let sightings = events.iter().filter_map(Event::sighting);
        let signals = |(sighting, is_alarm)| self.signals(sighting, is_alarm, self.reports(sighting, |_| None).0);
        sightings.flat_map(signals).collect()
    }

    /// The reports on an event's files, from the shelf or from `elsewhere`, and the hashes that none of them has.
    pub fn reports(&self, sighting: &Signal, elsewhere: impl Fn(&str) -> Option<Report>) -> (Vec<Report>, Vec<String>) {
        let found = sighting.hashes.iter().filter_map(|hash| self.report_store.get(hash).or_else(|| elsewhere(hash)));
        let reports: BTreeMap<String, Report> = found.map(|report| (report.sha256.clone(), report)).collect();
        let is_missing = |hash: &&String| !reports.values().flat_map(Report::hashes).any(|known| known == *hash);
        let missing = sighting.hashes.iter().filter(is_missing).cloned().collect();
        (reports.into_values().collect(), missing)
    }

    pub fn is_dangerous(&self, report: &Report) -> bool {
        self.model.attribute(report, self.threshold).is_dangerous()
    }

    pub fn signals(&self, sighting: &Signal, is_alarm: bool, mut reports: Vec<Report>) -> Vec<Event> {
        reports.retain(|report| is_alarm || self.is_dangerous(report));
        reports.into_iter().map(|report| Event::Signal(signal(sighting, self.explain(report)))).collect()
    }

    fn explain(&self, report: Report) -> Attribution {
        let explained = || self.explained.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, file)) = explained().get(&report.sha256).filter(|(earlier, _)| *earlier == report) {
            return file.clone();
        }
        let mut explanation = self.model.explain(&report, THOROUGH);
        explanation.shorten(CONTRIBUTIONS);
        explanation.nearest.truncate(3);
        let file = Attribution { explanation: Some(explanation), ..self.model.attribute(&report, self.threshold) };
        let mut explained = explained();
        if explained.len() >= MAX_EXPLAINED {
            explained.clear();
        }
        explained.insert(report.sha256.clone(), (report, file.clone()));
        file
    }
}

/// A file under the threshold is context, and accuses nobody.
fn signal(sighting: &Signal, file: Attribution) -> Signal {
    let Signal { time, host, .. } = *sighting;
    let (name, verdict, risk, platforms) = (&file.sha256, file.verdict(), file.risk, platform_list(&file.platforms));
    let description = format!("The file {name:.12} is attributed to {verdict}; risk {risk:.2}, platform {platforms}");
    Signal {
        id: content_id(format!("{host} {} {name} {description}", time.0.div_euclid(REPEAT_MICROS))),
        source: "malware attribution".into(),
        description,
        confidence: if file.is_dangerous() { risk } else { 0.0 },
        user: sighting.user.clone(),
        hashes: vec![name.clone()],
        actors: file.group.iter().filter(|_| file.is_dangerous()).cloned().collect(),
        threats: file.family.iter().cloned().collect(),
        file: Some(Box::new(file)),
        ..Signal::blank(SignalKind::Endpoint, time, host)
    }
}
