//! Judges the files that endpoint events name, with a tenant's malware model.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Mutex, PoisonError},
};

use spoor_alerts::{Signal, SignalKind};
use spoor_assessment::{Attribution, platform_list};
use spoor_attribution::{Model, Report, ReportStore, explain::THOROUGH};
use spoor_records::Time;

use crate::{Event, FileSighting, content_id};

const MAX_EXPLAINED: usize = 2_000;
const CONTRIBUTIONS: usize = 8;
const NEAREST_SAMPLES: usize = 3;
/// A file that keeps running on a host is a new signal this often.
const REPEAT_MICROS: i64 = 3600 * Time::MICROS_PER_SECOND;

pub struct Attributor {
    model: Model,
    report_store: ReportStore,
    threshold: f32,
    /// An explanation runs the model a thousand times, and an outbreak names one file on many hosts.
    explained: Mutex<HashMap<String, (Report, Attribution)>>,
}

/// The reports on the files of one event.
pub struct FileReports {
    pub found: Vec<Report>,
    /// The hashes that none of them has.
    pub missing: Vec<String>,
}

impl Attributor {
    /// Hashes are looked up in `report_store`, and a file is dangerous from the risk `threshold` on.
    pub fn new(model: Model, report_store: ReportStore, threshold: f32) -> Self {
        Self { model, report_store, threshold, explained: Mutex::default() }
    }

    /// A signal for each file that a detection names, and for each dangerous one in routine activity.
    pub fn follow_up(&self, events: &[Event]) -> Vec<Event> {
        let mut signals = Vec::new();
        for sighting in events.iter().filter_map(Event::file_sighting) {
            let reports = self.reports(&sighting, |_| None);
            signals.extend(self.signals(&sighting, reports.found));
        }
        signals
    }

    /// Looks each hash up in the store of reports, and failing that `elsewhere`.
    pub fn reports(&self, sighting: &FileSighting, elsewhere: impl Fn(&str) -> Option<Report>) -> FileReports {
        let mut by_file = BTreeMap::new();
        for hash in &sighting.signal.hashes {
            if let Some(report) = self.report_store.get(hash).or_else(|| elsewhere(hash)) {
                by_file.insert(report.sha256.clone(), report);
            }
        }
        let found: Vec<Report> = by_file.into_values().collect();
        let mut missing = sighting.signal.hashes.clone();
        missing.retain(|hash| !found.iter().flat_map(Report::hashes).any(|known| known == hash));
        FileReports { found, missing }
    }

    pub fn is_dangerous(&self, report: &Report) -> bool {
        self.model.attribute(report, self.threshold).is_dangerous()
    }

    pub fn signals(&self, sighting: &FileSighting, mut reports: Vec<Report>) -> Vec<Event> {
        reports.retain(|report| sighting.is_detection || self.is_dangerous(report));
        reports.into_iter().map(|report| Event::Signal(signal(&sighting.signal, self.explain(report)))).collect()
    }

    fn explain(&self, report: Report) -> Attribution {
        let explained = || self.explained.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, file)) = explained().get(&report.sha256).filter(|(earlier, _)| *earlier == report) {
            return file.clone();
        }
        let mut explanation = self.model.explain(&report, THOROUGH);
        explanation.shorten(CONTRIBUTIONS);
        explanation.nearest.truncate(NEAREST_SAMPLES);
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
    let name = &file.sha256;
    let verdict = file.verdict();
    let risk = file.risk;
    let platforms = platform_list(&file.platforms);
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
