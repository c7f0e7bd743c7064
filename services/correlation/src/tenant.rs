//! What the workers and the HTTP handlers share. Its methods may block.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use spoor_api::{GraphView, Health, HostDetail, Status};
use spoor_correlator::{ATTRIBUTION, Event, FINDINGS, GRAPH, SOAR, STDOUT, StoreError, VIRUSTOTAL};
use spoor_findings::question::{Answer, Question};
use spoor_process::Monitor;
use spoor_records::Host;

use crate::{
    Upstream,
    attribution::MalwareAttribution,
    health::HealthTable,
    inputs,
    intelligence::Intelligence,
    shared_correlator::SharedCorrelator,
    unstored::{Input, Unstored},
};

/// Matches can be found again later, so they leave half of the room in memory to findings.
const MAX_UNSTORED_FOR_MATCHES: usize = Unstored::MAX_ITEMS / 2;

pub(crate) struct Tenant {
    pub name: String,
    pub correlator: SharedCorrelator,
    pub upstream: Arc<dyn Upstream>,
    pub intelligence: Intelligence,
    pub attribution: MalwareAttribution,
    pub outputs: HealthTable,
    pub feeds: HealthTable,
    pub unstored: Unstored,
    pub monitor: Monitor,
    /// Their problems as of a moment ago, for a report that must not wait for the database.
    pub failing_outputs: Mutex<BTreeMap<String, String>>,
}

impl Tenant {
    pub fn take_events(&self, mut events: Vec<Event>) -> Result<(), StoreError> {
        let hunter = self.intelligence.hunter();
        for event in &mut events {
            hunter.enrich(event);
        }
        self.correlator.with(|correlator| correlator.take_events(&events))?;
        let sightings = self.attribution.sightings_to_queue(&events);
        self.correlator.with(|correlator| correlator.queue_for_attribution(&sightings))
    }

    /// With threat intelligence. On a full disk they wait in memory, and their alerts go out.
    pub fn take_matches(&self, matches: Vec<Event>) -> anyhow::Result<()> {
        anyhow::ensure!(self.unstored.len() < MAX_UNSTORED_FOR_MATCHES, "too much is waiting for room in the database");
        self.unstored.store(Input::Matches(matches), &self.correlator, &self.monitor);
        Ok(())
    }

    pub fn host(&self, host: Host) -> Result<HostDetail, StoreError> {
        let record = self.correlator.with(|correlator| correlator.host(host))?;
        let graph = match self.upstream.ask(Question::Host(host)) {
            Ok(Answer::Host(view)) => GraphView::Answered { graph: view },
            Ok(_) => GraphView::Answered { graph: None },
            Err(error) => GraphView::Failed { problem: error.to_string() },
        };
        Ok(HostDetail { record, graph })
    }

    pub fn status(&self) -> Result<Status, StoreError> {
        let mut status = Status { tenant: self.name.clone(), feeds: self.feeds.snapshot(), ..Status::default() };
        let report = self.monitor.report();
        status.problems.extend([report.storage_problem, report.stream_problem].into_iter().flatten());
        status.problems.dedup();
        match self.upstream.ask(Question::Status) {
            Ok(Answer::Status(detector)) => {
                status.problems.extend(detector.blind_spot());
                status.problems.extend(detector.limit_problems());
                status.detector = Some(detector);
            }
            Ok(_) => {}
            Err(error) => status.problems.push(error.to_string()),
        }
        match self.upstream.collectors() {
            Ok(reports) => inputs::add_to_status(reports, &mut status),
            Err(error) => status.problems.push(error.to_string()),
        }
        status.campaigns = self.correlator.with(|correlator| correlator.counts())?;
        status.outputs = self.output_health()?;
        Ok(status)
    }

    /// Of each output, and of each other destination that has had messages.
    pub fn output_health(&self) -> Result<BTreeMap<String, Health>, StoreError> {
        let mut outputs = self.outputs.snapshot();
        for (name, count) in self.correlator.with(|correlator| correlator.outbox_counts())? {
            let is_built_in = matches!(name.as_str(), GRAPH | FINDINGS | STDOUT | ATTRIBUTION | VIRUSTOTAL);
            let is_orphan = !is_built_in && !outputs.contains_key(&name);
            let health = outputs.entry(name).or_default();
            health.count = count;
            if is_orphan {
                health.problem = Some("no output has this name now; its messages wait for one that has".to_owned());
            }
        }
        if let Some(problem) = self.correlator.with(|correlator| correlator.soar_problem())? {
            outputs.entry(SOAR.to_owned()).or_default().problem.get_or_insert(problem);
        }
        for name in self.correlator.with(|correlator| correlator.set_aside_counts())?.into_keys() {
            let reason = self.outputs.last_refusal(&name).map(|reason| format!(" ({reason})")).unwrap_or_default();
            let problem = format!("some messages fail{reason}, and are set aside to be tried again");
            outputs.entry(name).or_default().problem.get_or_insert(problem);
        }
        Ok(outputs)
    }
}
