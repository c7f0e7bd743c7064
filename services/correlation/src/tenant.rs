//! What the workers and the HTTP handlers share. Its methods may block.

use std::{collections::BTreeMap, sync::Arc};

use spoor_api::{GraphView, Health, HostDetail, Status};
use spoor_correlator::{ATTRIBUTION, Event, GRAPH, SOAR, STDOUT, StoreError, VIRUSTOTAL};
use spoor_findings::question::{Answer, Question};
use spoor_records::Host;

use crate::{
    Upstream, attribution::MalwareAttribution, health::HealthTable, inputs, intelligence::Intelligence,
    shared_correlator::SharedCorrelator,
};

pub(crate) struct Tenant {
    pub name: String,
    pub correlator: SharedCorrelator,
    pub upstream: Arc<dyn Upstream>,
    pub intelligence: Intelligence,
    pub attribution: MalwareAttribution,
    pub outputs: HealthTable,
    pub feeds: HealthTable,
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
        match self.upstream.ask(Question::Status) {
            Ok(Answer::Status(detector)) => {
                status.problems.extend(detector.blind_spot());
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
            let is_built_in = matches!(name.as_str(), GRAPH | SOAR | STDOUT | ATTRIBUTION | VIRUSTOTAL);
            let is_orphan = !is_built_in && !outputs.contains_key(&name);
            let health = outputs.entry(name).or_default();
            health.count = count;
            if is_orphan {
                health.problem = Some("no output has this name now; its alerts wait for one that has".to_owned());
            }
        }
        Ok(outputs)
    }
}
