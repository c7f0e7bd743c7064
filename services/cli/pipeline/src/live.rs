//! The pipeline as a running process: a collector on one side of the graph, and the correlation service on the other.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, ensure};
use spoor_correlation::{CorrelationService, ServiceOptions, Upstream};
use spoor_correlator::Notice;
use spoor_detector::Detector;
use spoor_engine::Engine;
use spoor_findings::{
    Finding,
    question::{Answer, Question},
};
use spoor_graph::store::Bookmark;
use spoor_ingest::live::{Collector, Payload};
use spoor_process::report::IngestReport;
use spoor_records::Observation;

use crate::{pipeline::Pipeline, state_directory::StateDirectory};

/// Findings that wait for room in the database.
const MAX_UNSTORED: usize = 20_000;

pub struct Live {
    graph: Arc<Graph>,
    saved: Instant,
    storing_fails: bool,
    has_had_flows: bool,
    pub correlation: Arc<CorrelationService>,
}

/// What the correlation service can reach.
struct Graph {
    engine: Engine,
    detector: Mutex<Detector>,
    state: Option<Mutex<StateDirectory>>,
    unstored: Mutex<Vec<Finding>>,
    collector: Option<Arc<Collector>>,
}

fn lock<T>(mutex: &Mutex<T>) -> Result<MutexGuard<'_, T>> {
    mutex.lock().map_err(|_| anyhow!("the detector has failed"))
}

impl Graph {
    fn detector(&self) -> Result<MutexGuard<'_, Detector>> {
        lock(&self.detector)
    }

    /// Under the lock, so that an older checkpoint cannot overtake a newer one.
    fn save(&self) -> Result<()> {
        let detector = self.detector()?;
        let Some(state) = &self.state else { return Ok(()) };
        // A checkpoint remembers which findings were sent, so none may be written before they are stored.
        ensure!(lock(&self.unstored)?.is_empty(), "findings are waiting for room in the database");
        let mut state = lock(state)?;
        state.checkpoints.stage(detector.state(), &Bookmark::default())?;
        drop(detector);
        state.checkpoints.commit()
    }

    fn try_to_save(&self) {
        self.save().unwrap_or_else(|error| tracing::error!(%error, "cannot save a checkpoint"));
    }
}

impl Upstream for Graph {
    fn ask(&self, question: Question) -> Result<Answer> {
        Ok(self.detector()?.state().answer(&question))
    }

    fn tell(&self, _: &str, notice: &Notice) -> Result<()> {
        match notice {
            Notice::Verdict(verdict) => self.detector()?.state_mut().apply_verdicts(std::slice::from_ref(verdict)),
            // Too frequent for a checkpoint each. Like flows, they are saved with the next.
            Notice::Lease(lease) => {
                let lease = Observation::Lease(lease.clone());
                return Ok(self.detector()?.observe(&lease, &self.engine, &mut Vec::<Finding>::new())?);
            }
        }
        self.save()
    }

    fn collectors(&self) -> Result<Vec<IngestReport>> {
        Ok(self.collector.iter().map(|collector| collector.report()).collect())
    }
}

impl Live {
    pub fn start(mut pipeline: Pipeline, collector: Option<Arc<Collector>>, options: ServiceOptions) -> Result<Self> {
        pipeline.catch_up()?;
        let Pipeline { engine, detector, correlator, state, .. } = pipeline;
        let (detector, state) = (Mutex::new(detector), state.map(Mutex::new));
        let graph = Arc::new(Graph { engine, detector, state, unstored: Mutex::default(), collector });
        // A new directory gets a checkpoint at once, so that a backup always has both halves of the state.
        if graph.detector()?.last_flow_end().is_none() {
            graph.try_to_save();
        }
        Ok(Self {
            correlation: CorrelationService::start(correlator, graph.clone(), options)?,
            graph,
            saved: Instant::now(),
            storing_fails: false,
            has_had_flows: false,
        })
    }

    /// Takes the next entry of the collector's queue, and saves a checkpoint if the last is `interval` old.
    pub fn take(&mut self, payload: &Payload, interval: Duration) -> Result<()> {
        let (mut findings, mut detector) = (Vec::<Finding>::new(), self.graph.detector()?);
        let observation = payload.observation()?;
        self.has_had_flows |= matches!(observation, Observation::Flows(_));
        if let Observation::Tick(now) = observation {
            let is_wall_clock = self.graph.collector.as_ref().is_some_and(|collector| !collector.trusts_timestamps());
            if is_wall_clock && detector.is_ahead_of(now) {
                tracing::warn!(%now, "event time was ahead of the clock, and goes back to it");
                detector.observe(&Observation::Rewind(now), &self.graph.engine, &mut findings)?;
            }
            spoor_graph::publish_metrics(&detector.status());
        }
        // Opening the console on a directory of daily runs must not move its time past the files that are to come.
        if self.has_had_flows || !matches!(observation, Observation::Tick(_)) {
            detector.observe(&observation, &self.graph.engine, &mut findings)?;
        }
        let mut unstored = lock(&self.graph.unstored)?;
        unstored.append(&mut findings);
        // A full disk must not stop detection.
        if !unstored.is_empty() {
            match self.correlation.correlate(&unstored, None) {
                Ok(()) => {
                    unstored.clear();
                    self.storing_fails = false;
                }
                Err(error) if unstored.len() > MAX_UNSTORED => return Err(error.into()),
                Err(error) => {
                    if !self.storing_fails {
                        tracing::error!(%error, "cannot store findings; will try again");
                    }
                    self.storing_fails = true;
                }
            }
        }
        drop((unstored, detector));
        if self.saved.elapsed() >= interval {
            self.saved = Instant::now();
            self.graph.try_to_save();
        }
        Ok(())
    }

    pub fn stop(self) -> Result<()> {
        self.correlation.finish_printing();
        self.graph.save()
    }
}
