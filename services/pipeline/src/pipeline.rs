use std::path::Path;

use anyhow::{Context, Result};
use spoor_correlation::Correlator;
use spoor_graph::Detector;
use spoor_inference::Engine;
use spoor_model::Model;
use spoor_types::{Alert, DetectionSettings, DetectorStatus, Finding, Flow, PeerName, Time};

use crate::state_directory::StateDirectory;

/// Flows in, alerts out.
pub struct Pipeline {
    engine: Engine,
    detector: Detector,
    correlator: Correlator,
    state: Option<StateDirectory>,
    /// The end of the last flow that an earlier run read.
    resumes_after: Option<Time>,
    skipped: u64,
}

impl Pipeline {
    /// With a `state` directory, it carries on from the last run that was saved there.
    pub fn new(settings: DetectionSettings, model: Model, tenant: &str, state: Option<&Path>) -> Result<Self> {
        let state = state.map(StateDirectory::open).transpose()?;
        let card = model.card().clone();
        let (detector, correlator) = match &state {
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
        Ok(Self { engine: Engine::new(model), detector, correlator, state, resumes_after, skipped: 0 })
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
        self.correlate(&findings)
    }

    /// Saves the state, then scores what is still open. In that order, the next run continues the open step.
    pub fn finish(&mut self) -> Result<Vec<Alert>> {
        self.save()?;
        let mut findings: Vec<Finding> = Vec::new();
        self.detector.finish(&self.engine, &mut findings)?;
        self.correlate(&findings)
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

    fn correlate(&mut self, findings: &[Finding]) -> Result<Vec<Alert>> {
        Ok(if findings.is_empty() { Vec::new() } else { self.correlator.apply(findings, None)? })
    }
}
