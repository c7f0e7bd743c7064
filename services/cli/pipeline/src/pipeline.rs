use std::{collections::VecDeque, path::Path, time::SystemTime};

use anyhow::Result;
use ipnet::IpNet;
use spoor_alerts::Alert;
use spoor_correlator::{Correlator, Event, Hunter};
use spoor_detector::{Detector, DetectorState};
use spoor_engine::Engine;
use spoor_findings::{DetectorStatus, Finding};
use spoor_graph::store::Bookmark;
use spoor_records::{Flow, Lease, Observation, PeerName, Time};
use spoor_settings::DetectionSettings;

use crate::{
    overlap::Overlap,
    state_directory::{StateDirectory, reconcile_verdicts},
};

/// Intelligence is matched against the graph at each full hour of event time.
const HUNT_MICROS: i64 = 3600 * Time::MICROS_PER_SECOND;

/// Flows in, alerts out.
pub struct Pipeline {
    pub(crate) engine: Engine,
    pub(crate) detector: Detector,
    pub(crate) correlator: Correlator,
    pub(crate) state: Option<StateDirectory>,
    overlap: Overlap,
    saved_ranges: Vec<IpNet>,
    /// Whether any flow of this run had an internal end, once there has been a flow.
    saw_inside: Option<bool>,
    hunter: Hunter,
    hunted: Option<Time>,
    /// These three wait, each in order of time, for the flows to come that far.
    names: VecDeque<PeerName>,
    leases: VecDeque<(Time, Lease)>,
    events: VecDeque<Event>,
}

impl Pipeline {
    /// With a `state` directory, it carries on from the last run that was saved there.
    pub fn new(
        settings: DetectionSettings,
        model: impl Into<Engine>,
        tenant: &str,
        state: Option<&Path>,
    ) -> Result<Self> {
        let mut state = state.map(StateDirectory::open).transpose()?;
        let engine: Engine = model.into();
        let card = engine.card().clone();
        let (restored, mut correlator) = match &mut state {
            None => (None, Correlator::in_memory(tenant)?),
            Some(state) => (state.checkpoints.restore(DetectorState::read)?, state.correlator(tenant)?),
        };
        let (mut learned, bookmark) = restored.unwrap_or_default();
        reconcile_verdicts(&mut correlator, &mut learned)?;
        let detector = Detector::resume(learned, settings, card);
        let now = SystemTime::now().into();
        correlator.set_clock(now)?;
        Ok(Self {
            engine,
            overlap: Overlap::new(detector.last_flow_end(), bookmark.flows, bookmark.strays, now),
            hunter: Hunter::default(),
            hunted: None,
            names: bookmark.names.into(),
            events: bookmark.leases.iter().map(|(time, lease)| Event::Lease(*time, lease.clone())).collect(),
            leases: bookmark.leases.into(),
            saved_ranges: bookmark.internal,
            saw_inside: None,
            detector,
            correlator,
            state,
        })
    }

    /// Takes the internal ranges of the last run, if there was one, in place of those in the settings.
    pub fn keep_saved_ranges(&mut self) {
        if !self.saved_ranges.is_empty() {
            self.detector.set_internal(self.saved_ranges.clone());
        }
    }

    /// Says so if the latest checkpoint was damaged.
    pub fn damage(&self) -> Option<&str> {
        self.state.as_ref()?.checkpoints.problem()
    }

    /// Threat intelligence, which is also matched against the contacts in the saved state.
    pub fn hunt_with(&mut self, hunter: Hunter) {
        self.hunter = hunter;
        self.hunted = None;
    }

    /// Domain names and outside events, each to be taken when the flows reach its time.
    pub fn schedule(&mut self, names: Vec<PeerName>, events: Vec<Event>) {
        self.names.extend(names);
        self.names.make_contiguous().sort();
        for event in &events {
            if let Event::Lease(time, lease) = event {
                self.leases.push_back((*time, lease.clone()));
            }
        }
        self.leases.make_contiguous().sort_by_key(|(time, _)| *time);
        self.events.extend(events);
        self.events.make_contiguous().sort_by_key(Event::time);
    }

    /// Endpoint and identity events, at once.
    pub fn take_events(&mut self, events: Vec<Event>) -> Result<Vec<Alert>> {
        self.schedule(Vec::new(), events);
        self.take_due(Time(i64::MAX))
    }

    /// The console's views of everything so far, as one HTML file.
    pub fn report(&self) -> Result<String> {
        Ok(spoor_pages::report(&self.correlator, self.status(), |question| self.detector.state().answer(question))?)
    }

    pub fn correlator_mut(&mut self) -> &mut Correlator {
        &mut self.correlator
    }

    /// Takes flows in event order.
    pub fn observe(&mut self, flows: &[Flow]) -> Result<Vec<Alert>> {
        if self.saw_inside != Some(true) && !flows.is_empty() {
            let ranges = self.detector.internal();
            let is_inside =
                |flow: &Flow| ranges.iter().any(|range| range.contains(&flow.src_ip) || range.contains(&flow.dst_ip));
            self.saw_inside = Some(flows.iter().any(is_inside));
        }
        if self.state.is_none() {
            return self.detect(flows);
        }
        let settled = self.overlap.push(flows);
        self.detect(&settled)
    }

    /// Scores everything, as if nothing more had happened. The next run goes back to before the flows that its own may
    /// overlap, and finds most of the same again, which is then no news.
    pub fn finish(&mut self) -> Result<Vec<Alert>> {
        let (settled, flows) = self.overlap.finish();
        let mut alerts = self.detect(&settled)?;
        let (names, leases) = (self.names.clone().into(), self.leases.clone().into());
        let (strays, internal) = (self.strays().to_vec(), self.detector.internal().to_vec());
        let bookmark = Bookmark { flows, strays, names, leases, internal, ..Bookmark::default() };
        if let Some(state) = &mut self.state {
            state.checkpoints.stage(self.detector.state(), &bookmark)?;
        }
        alerts.extend(self.detect(&bookmark.flows)?);
        // Until its time, a machine's flows in the next files still come from its old address.
        if self.state.is_some() {
            self.leases.clear();
            self.events.retain(|event| !matches!(event, Event::Lease(..)));
        }
        alerts.extend(self.take_due(Time(i64::MAX))?);
        let mut findings: Vec<Finding> = Vec::new();
        self.detector.finish(&self.engine, &mut findings)?;
        alerts.extend(self.correlate(&findings)?);
        alerts.extend(self.hunt()?);
        Ok(alerts)
    }

    /// Makes a finished run count, once its alerts are out. A run that ends sooner can simply be made again.
    pub fn commit(&mut self) -> Result<()> {
        let Some(state) = &mut self.state else { return Ok(()) };
        state.checkpoints.commit()?;
        self.correlator.prune()?;
        Ok(self.correlator.mark_all_printed()?)
    }

    pub fn correlator(&self) -> &Correlator {
        &self.correlator
    }

    pub fn status(&self) -> DetectorStatus {
        self.detector.status()
    }

    /// How many flows were left out because the saved state is past them, and how far it goes.
    pub fn skipped(&self) -> Option<(u64, Time)> {
        self.overlap.skipped()
    }

    /// This run had flows, and none of them had an end in the internal ranges.
    pub fn saw_only_outsiders(&self) -> bool {
        self.saw_inside == Some(false)
    }

    /// The flows that wait in the saved state because they are dated long after all the rest.
    pub fn strays(&self) -> &[Flow] {
        self.overlap.strays()
    }

    /// Takes what the last run held back, since no more files will come.
    pub(crate) fn catch_up(&mut self) -> Result<()> {
        let (mut flows, held) = self.overlap.finish();
        flows.extend(held);
        // Event time could not come back from the future.
        let now = SystemTime::now().into();
        let count = flows.extract_if(.., |flow| flow.end() > now).count() + self.strays().len();
        if count > 0 {
            tracing::warn!(count, "left out saved flows that are dated in the future, or long after all the rest");
        }
        self.detect(&flows)?;
        self.take_due(Time(i64::MAX))?;
        Ok(())
    }

    /// Everything that is due goes in between the flows, so that it does not matter how they are cut into slices.
    fn detect(&mut self, mut flows: &[Flow]) -> Result<Vec<Alert>> {
        let mut alerts = Vec::new();
        while let Some(now) = flows.first().map(Flow::end) {
            let hour = |time: Time| time.0.div_euclid(HUNT_MICROS);
            if self.detector.last_flow_end().is_some_and(|last| hour(last) < hour(now)) {
                alerts.extend(self.hunt()?);
            }
            alerts.extend(self.take_due(now)?);
            let waiting = [
                self.names.front().map(|name| name.time),
                self.leases.front().map(|(time, _)| *time),
                self.events.front().map(Event::time),
            ];
            let next_hour = Time((hour(now) + 1).saturating_mul(HUNT_MICROS));
            let next = waiting.into_iter().flatten().fold(next_hour, Time::min);
            let (before, rest) = flows.split_at(flows.partition_point(|flow| flow.end() < next).max(1));
            flows = rest;
            alerts.extend(self.pass_on(&Observation::Flows(before.into()))?);
        }
        Ok(alerts)
    }

    /// Takes one observation through the detector and the correlator.
    fn pass_on(&mut self, observation: &Observation) -> Result<Vec<Alert>> {
        let mut findings: Vec<Finding> = Vec::new();
        self.detector.observe(observation, &self.engine, &mut findings)?;
        self.correlate(&findings)
    }

    /// Takes the names, leases and events that waited for this time.
    fn take_due(&mut self, now: Time) -> Result<Vec<Alert>> {
        let due = self.names.partition_point(|name| name.time <= now);
        let names = self.names.drain(..due).collect();
        let mut alerts = self.pass_on(&Observation::Names(names))?;
        while let Some((_, lease)) = self.leases.pop_front_if(|(time, _)| *time <= now) {
            alerts.extend(self.pass_on(&Observation::Lease(lease))?);
        }
        let due = self.events.partition_point(|event| event.time() <= now);
        let due = self.events.drain(..due).collect();
        alerts.extend(self.correlate_events(due)?);
        Ok(alerts)
    }

    fn hunt(&mut self) -> Result<Vec<Alert>> {
        if self.hunter.is_empty() {
            return Ok(Vec::new());
        }
        let (events, hunted) = self.hunter.hunt(self.hunted, |question| Ok(self.detector.state().answer(&question)))?;
        self.hunted = hunted;
        self.correlate_events(events)
    }

    fn correlate(&mut self, findings: &[Finding]) -> Result<Vec<Alert>> {
        Ok(if findings.is_empty() { Vec::new() } else { self.correlator.apply(findings, None)? })
    }

    /// Their files are first looked up in the intelligence.
    fn correlate_events(&mut self, mut events: Vec<Event>) -> Result<Vec<Alert>> {
        if events.is_empty() {
            return Ok(Vec::new());
        }
        for event in &mut events {
            self.hunter.enrich(event);
        }
        self.correlator.take_events(&events)?;
        self.correlator.forget_leases_for_graph()?;
        Ok(self.correlator.take_alerts())
    }
}
