//! The pipeline as a running process: a collector on one side of the graph, and a desk on the other.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use spoor_correlation::{
    Notice,
    desk::{Desk, DeskOptions, Upstream},
};
use spoor_graph::Detector;
use spoor_inference::Engine;
use spoor_ingest::live::{Collector, Payload, SILENCE_SECONDS, now};
use spoor_runtime::report::IngestReport;
use spoor_types::{
    Finding, FlowBatch,
    question::{Answer, Question},
};

use crate::{Pipeline, state_directory::StateDirectory};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(300);

pub struct Live {
    engine: Engine,
    graph: Arc<Graph>,
    saved: Instant,
    pub desk: Arc<Desk>,
}

/// What the desk can reach.
struct Graph {
    detector: Mutex<Detector>,
    state: Option<StateDirectory>,
    collector: Option<Arc<Collector>>,
}

impl Graph {
    fn detector(&self) -> Result<MutexGuard<'_, Detector>> {
        self.detector.lock().map_err(|_| anyhow!("the detector has failed"))
    }

    /// Under the lock, so that an older checkpoint cannot overtake a newer one.
    fn save(&self) -> Result<()> {
        let detector = self.detector()?;
        self.state.as_ref().map_or(Ok(()), |state| state.write_checkpoint(&detector.checkpoint()))
    }
}

impl Upstream for Graph {
    fn ask(&self, question: Question) -> Result<Answer> {
        Ok(self.detector()?.answer(&question))
    }

    fn tell(&self, _: &str, notice: &Notice) -> Result<()> {
        match notice {
            Notice::Verdict(verdict) => self.detector()?.apply_verdict(verdict),
            // Too frequent for a checkpoint each. Like flows, they are saved with the next.
            Notice::Lease(lease) => return self.detector().map(|mut detector| detector.apply_lease(lease)),
        }
        self.save()
    }

    fn collectors(&self) -> Result<Vec<IngestReport>> {
        let report = |collector: &Arc<Collector>| {
            let (health, now) = (collector.health(), now());
            let heard = health
                .exporters
                .iter()
                .any(|each| each.flows > 0 && each.last_seen.plus_seconds(SILENCE_SECONDS) > now);
            let silence = (!heard).then(|| health.explain_silence(now));
            IngestReport { flows: health.queue.flows, silence, detail: serde_json::json!(health) }
        };
        Ok(self.collector.iter().map(report).collect())
    }
}

impl Live {
    pub fn start(pipeline: Pipeline, collector: Option<Arc<Collector>>, options: DeskOptions) -> Result<Self> {
        let Pipeline { engine, detector, correlator, state, .. } = pipeline;
        let graph = Arc::new(Graph { detector: Mutex::new(detector), state, collector });
        Ok(Self { desk: Desk::start(correlator, graph.clone(), options)?, engine, graph, saved: Instant::now() })
    }

    /// Takes the next entry of the collector's queue.
    pub fn take(&mut self, payload: &Payload) -> Result<()> {
        let (mut findings, mut detector) = (Vec::<Finding>::new(), self.graph.detector()?);
        match payload {
            Payload::Flows(batch) => {
                detector.observe(&FlowBatch::decode(batch.as_bytes())?, &self.engine, &mut findings)?
            }
            Payload::Backfill(batch) => detector.backfill(&FlowBatch::decode(batch.as_bytes())?, &self.engine)?,
            Payload::Names(names) => detector.learn_names(names),
            Payload::Tick(time) => detector.tick(*time, &self.engine, &mut findings)?,
        }
        // A checkpoint remembers which findings were sent, so none may be written before they are stored.
        if !findings.is_empty() {
            self.desk.correlate(&findings, None)?;
        }
        drop(detector);
        if self.saved.elapsed() >= CHECKPOINT_INTERVAL {
            self.saved = Instant::now();
            // A full disk must not stop detection.
            self.save()
                .unwrap_or_else(|error| tracing::error!(error = format!("{error:#}"), "cannot save a checkpoint"));
        }
        Ok(())
    }

    pub fn save(&self) -> Result<()> {
        self.graph.save()
    }
}
