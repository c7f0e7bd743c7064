use std::{path::Path, time::SystemTime};

use anyhow::{Context, Result};
use spoor_correlation::{Correlator, Event, Hunter};
use spoor_graph::Detector;
use spoor_inference::Engine;
use spoor_model::Model;
use spoor_types::{Alert, DetectionSettings, DetectorStatus, Finding, Flow, PeerName, Time};

use crate::state_directory::StateDirectory;

/// Event time between two matches of intelligence against the graph.
const HUNT_SECONDS: i64 = 3600;

/// Flows in, alerts out.
pub struct Pipeline {
    pub(crate) engine: Engine,
    pub(crate) detector: Detector,
    pub(crate) correlator: Correlator,
    pub(crate) state: Option<StateDirectory>,
    hunter: Hunter,
    hunted: Option<Time>,
    /// The end of the last flow that an earlier run read.
    resumes_after: Option<Time>,
    skipped: u64,
}

impl Pipeline {
    /// With a `state` directory, it carries on from the last run that was saved there.
    pub fn new(settings: DetectionSettings, model: Model, tenant: &str, state: Option<&Path>) -> Result<Self> {
        let state = state.map(StateDirectory::open).transpose()?;
        let card = model.card().clone();
        let (detector, mut correlator) = match &state {
            None => (Detector::new(settings, card), Correlator::in_memory(tenant)?),
            Some(state) => {
                let detector = match state.read_checkpoint()? {
                    Some(bytes) => Detector::restore(&bytes, settings, card)
                        .with_context(|| state.checkpoint().display().to_string())?,
                    None => Detector::new(settings, card),
                };
                (detector, state.correlator(tenant)?)
            }
        };
        let resumes_after = detector.last_flow_end();
        correlator.set_clock(SystemTime::now().into())?;
        let (engine, hunter) = (Engine::new(model), Hunter::default());
        Ok(Self { engine, detector, correlator, state, hunter, hunted: None, resumes_after, skipped: 0 })
    }

    /// Threat intelligence, which is also matched against the contacts in the saved state.
    pub fn hunt_with(&mut self, hunter: Hunter) {
        (self.hunter, self.hunted) = (hunter, None);
    }

    /// Endpoint and identity events, with their files looked up in the intelligence.
    pub fn take_events(&mut self, mut events: Vec<Event>) -> Result<Vec<Alert>> {
        for event in &mut events {
            self.hunter.enrich(event);
            if let Event::Lease(_, lease) = event {
                self.detector.apply_lease(lease);
            }
        }
        self.correlator.take_events(&events)?;
        self.correlator.forget_leases_for_graph()?;
        Ok(self.correlator.take_alerts())
    }

    /// The console's views of everything so far, as one HTML file.
    pub fn report(&self) -> Result<String> {
        Ok(spoor_correlation::console::report(&self.correlator, self.status(), |question| {
            self.detector.answer(question)
        })?)
    }

    pub fn correlator_mut(&mut self) -> &mut Correlator {
        &mut self.correlator
    }

    /// Domain names, to show beside the addresses in alerts.
    pub fn learn_names(&mut self, names: &[PeerName]) {
        self.detector.learn_names(names);
    }

    /// Takes flows in event order. Those that end no later than the saved run's last are skipped, so that a file read
    /// twice counts once.
    pub fn observe(&mut self, flows: &[Flow]) -> Result<Vec<Alert>> {
        let known = self.resumes_after.map_or(0, |last| flows.partition_point(|flow| flow.end() <= last));
        self.skipped += known as u64;
        let mut findings: Vec<Finding> = Vec::new();
        self.detector.observe(&flows[known..], &self.engine, &mut findings)?;
        let due = self.hunted.is_none_or(|last| self.detector.last_flow_end() >= Some(last.plus_seconds(HUNT_SECONDS)));
        self.correlate(&findings, due)
    }

    /// As [`Self::observe`], and takes from the front of `events` each one whose time comes among these flows.
    pub fn observe_with(&mut self, mut flows: &[Flow], events: &mut &[Event]) -> Result<Vec<Alert>> {
        let mut alerts = Vec::new();
        while let Some(first) = flows.first() {
            let due = events.partition_point(|event| event.time() <= first.end());
            if let Some(due) = events.split_off(..due).filter(|due| !due.is_empty()) {
                alerts.extend(self.take_events(due.to_vec())?);
            }
            let before =
                events.first().map_or(flows.len(), |next| flows.partition_point(|flow| flow.end() < next.time()));
            alerts.extend(self.observe(flows.split_off(..before.max(1)).unwrap_or_default())?);
        }
        Ok(alerts)
    }

    /// Saves the state, then scores what is still open. In that order, the next run continues the open step.
    pub fn finish(&mut self) -> Result<Vec<Alert>> {
        self.save()?;
        let mut findings: Vec<Finding> = Vec::new();
        self.detector.finish(&self.engine, &mut findings)?;
        self.correlate(&findings, true)
    }

    pub fn correlator(&self) -> &Correlator {
        &self.correlator
    }

    pub fn status(&self) -> DetectorStatus {
        self.detector.status()
    }

    /// Flows left out because the saved state is already past them.
    pub fn skipped(&self) -> u64 {
        self.skipped
    }

    fn save(&self) -> Result<()> {
        self.state.as_ref().map_or(Ok(()), |state| state.write_checkpoint(&self.detector.checkpoint()))
    }

    fn correlate(&mut self, findings: &[Finding], hunt: bool) -> Result<Vec<Alert>> {
        let mut alerts = if findings.is_empty() { Vec::new() } else { self.correlator.apply(findings, None)? };
        if hunt && !self.hunter.is_empty() {
            let events;
            (events, self.hunted) = self.hunter.hunt(self.hunted, |question| Ok(self.detector.answer(&question)))?;
            alerts.extend(self.take_events(events)?);
        }
        Ok(alerts)
    }
}
