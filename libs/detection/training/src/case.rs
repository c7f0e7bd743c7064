//! Traffic whose truth is known.

use anyhow::Result;
use spoor_detector::{Detector, Watcher};
use spoor_model::{ModelCard, inference::Inference};
use spoor_records::{Flow, Observation};
use spoor_settings::DetectionSettings;
use spoor_simulator::{HostileFlow, Scenario, truth::Truth};

/// Takes flows in event order, a slice at a time.
pub type FlowSink<'a> = &'a mut dyn FnMut(&[Flow]) -> Result<()>;
type Reader = Box<dyn Fn(FlowSink) -> Result<()> + Send + Sync>;

pub struct Case {
    pub name: String,
    pub truth: Truth,
    /// Known only for simulated traffic.
    pub(crate) hostile: Option<Vec<HostileFlow>>,
    read: Reader,
}

impl Case {
    pub fn new(name: String, truth: Truth, read: impl Fn(FlowSink) -> Result<()> + Send + Sync + 'static) -> Self {
        Self { name, truth, hostile: None, read: Box::new(read) }
    }

    pub fn simulated(scenario: &Scenario, seed: u64) -> Self {
        let simulation = scenario.run(seed);
        let (truth, hostile) = (simulation.truth.clone(), Some(simulation.hostile_flows().collect()));
        Self { hostile, ..Self::new(format!("simulated-{seed}"), truth, move |sink| simulation.in_slices(sink)) }
    }

    /// Runs a new detector over the whole case.
    pub(crate) fn replay(
        &self,
        settings: &DetectionSettings,
        card: &ModelCard,
        inference: &dyn Inference,
        watcher: &mut dyn Watcher,
    ) -> Result<()> {
        let settings = DetectionSettings { internal: self.truth.internal.clone(), ..settings.clone() };
        let mut detector = Detector::new(settings, card.clone());
        (self.read)(&mut |flows| Ok(detector.observe(&Observation::Flows(flows.into()), inference, watcher)?))?;
        Ok(detector.finish(inference, watcher)?)
    }
}
