//! The graph service on its own: reads the flow stream, asks inference over gRPC, and publishes findings.
//!
//! Findings are stored before the checkpoint that covers them, or else in it. After a crash the stream is replayed from
//! that checkpoint, which gives the same findings under the same ids.

mod clock_watch;
mod failures;
mod limit_log;
mod repeats;
mod set_aside;
mod stand_in;
mod status_metrics;
pub mod store;

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context as _;
use spoor_bus::{Bus, BusOptions, Delivery, FlowMessage, Outgoing, Position, Questions, Reader, Role, layout};
use spoor_detector::{CONCURRENT_SLICES, Detector, DetectorState};
use spoor_findings::{
    Finding,
    question::{Answer, Question},
};
use spoor_grpc::{InferenceOptions, RemoteInference};
use spoor_model::{
    ModelCard,
    inference::{Inference, InferenceError},
};
use spoor_process::{
    Context, Monitor, Settings, StateOptions, catch_panic,
    report::{GraphReport, Report},
    telemetry::continue_trace,
};
use spoor_records::{Observation, Time};
use spoor_settings::DetectionSettings;
use tokio::{runtime::Handle, sync::watch};
use tokio_util::sync::CancellationToken;

use self::{
    clock_watch::ClockWatch,
    failures::Failures,
    repeats::Repeats,
    set_aside::SetAside,
    stand_in::{StandIn, WithStandIn},
};
pub use self::{limit_log::warn_of_limits, status_metrics::publish_metrics};
use crate::store::{Bookmark, Checkpoints};

/// After SIGTERM, for how long the message in hand may wait for inference and NATS. Then it is finished without them.
const GRACE: Duration = Duration::from_secs(5);
/// How often a message that is being waited at is looked at again.
const HOLD_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub settings: Settings,
    #[command(flatten)]
    pub state: StateOptions,
    #[command(flatten)]
    pub checkpoints: CheckpointOptions,
    #[command(flatten)]
    pub bus: BusOptions,
    #[command(flatten)]
    pub inference: InferenceOptions,
}

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct CheckpointOptions {
    /// How often to save what was learned.
    #[arg(long, env = "SPOOR_CHECKPOINT_SECONDS", value_name = "SECONDS", default_value_t = 300)]
    pub checkpoint_seconds: u64,
}

impl CheckpointOptions {
    pub fn interval(self) -> Duration {
        Duration::from_secs(self.checkpoint_seconds)
    }
}

/// `load_model` is called only if the service is still waiting for the others a while after it was told to stop.
pub async fn run<I: Inference + 'static>(
    options: Options,
    card: ModelCard,
    load_model: impl FnOnce() -> anyhow::Result<I> + Send + 'static,
    context: Context,
) -> anyhow::Result<()> {
    let model_digest = card.digest.clone();
    let mut checkpoints = Checkpoints::open(&options.state.state)?;
    let settings: DetectionSettings = options.settings.parse()?;
    let (state, bookmark) = checkpoints.restore(DetectorState::read)?.unwrap_or_default();
    let detector = Detector::resume(state, settings.clone(), card.clone());
    let bus = Bus::connect(&options.bus, Role::Graph).await?;
    let give_up = CancellationToken::new();
    let inference = RemoteInference::new(&options.inference, model_digest.clone(), give_up.clone())?;

    let (progress, latest) =
        watch::channel(GraphReport { model_digest, detector: detector.status(), ..Default::default() });
    context.monitor.report_with({
        let (bus, inference) = (bus.clone(), inference.clone());
        move || {
            let (inference_wait_seconds, inference_problem) = (inference.wait_seconds(), inference.problem());
            let graph = GraphReport { inference_wait_seconds, inference_problem, ..latest.borrow().clone() };
            Report { bus_problem: bus.problem(), graph: Some(graph), ..Default::default() }
        }
    });
    context.monitor.set_storage_problem(checkpoints.problem());
    context.monitor.set_ready(true);

    let stand_in = Arc::new(StandIn::new());
    let set_aside = SetAside::new(&options.state.state);
    let worker = Worker {
        unsent: set_aside.findings().into_iter().chain(bookmark.findings).collect(),
        set_aside,
        failures: Failures::default(),
        held: None,
        settings,
        card,
        stand_in: stand_in.clone(),
        reader: bus.read(layout::FLOWS, bookmark.position),
        repeats: Repeats::new(bookmark.batches),
        interval: options.checkpoints.interval(),
        monitor: context.monitor.clone(),
        questions: bus.questions().await?,
        runtime: Handle::current(),
        give_up: give_up.clone(),
        clock_watch: ClockWatch::default(),
        unsaved: None,
        saving: None,
        detector,
        checkpoints,
        bus,
        inference,
        progress,
    };
    let shutdown = context.shutdown.clone();
    tokio::spawn(async move {
        context.shutdown.cancelled().await;
        tokio::time::sleep(GRACE).await;
        context.monitor.set_ready(false);
        let _give_up = give_up.drop_guard();
        match tokio::task::spawn_blocking(load_model).await.unwrap_or_else(|panic| Err(panic.into())) {
            Ok(model) => drop(stand_in.set(Box::new(model))),
            Err(error) => tracing::error!(error = format!("{error:#}"), "cannot load the model to finish a message"),
        }
    });
    // These threads mostly wait, so their number does not follow the cores. The worker is one of them, so that only a
    // sweep wakes another.
    let threads = rayon::ThreadPoolBuilder::new().num_threads(CONCURRENT_SLICES).build()?;
    let runtime = Handle::current();
    let work = move || {
        let _subscriptions_end_there = runtime.enter();
        worker.run(&shutdown)
    };
    tokio::task::spawn_blocking(move || threads.install(work)).await?
}

struct Worker {
    detector: Detector,
    /// These two make the detector again, from a checkpoint.
    settings: DetectionSettings,
    card: ModelCard,
    failures: Failures,
    set_aside: SetAside,
    /// The message that the service is waiting at.
    held: Option<Delivery>,
    checkpoints: Checkpoints,
    unsaved: Option<Unsaved>,
    /// Where the checkpoint that was last begun stands.
    saving: Option<Position>,
    interval: Duration,
    repeats: Repeats,
    clock_watch: ClockWatch,
    /// Findings that NATS has yet to store. Any are left over only at shutdown.
    unsent: VecDeque<Finding>,
    monitor: Monitor,
    bus: Bus,
    reader: Reader,
    questions: Questions,
    inference: RemoteInference,
    stand_in: Arc<StandIn>,
    runtime: Handle,
    give_up: CancellationToken,
    progress: watch::Sender<GraphReport>,
}

/// What has been applied since the last checkpoint.
struct Unsaved {
    position: Position,
    since: Instant,
    bytes: u64,
}

impl Worker {
    fn run(mut self, shutdown: &CancellationToken) -> anyhow::Result<()> {
        let _stop_lookups = self.give_up.clone().drop_guard();
        self.publish()?;
        while let Some(delivery) = self.next(shutdown) {
            let recently_evicted = self.reader.recently_evicted();
            self.progress.send_modify(|report| report.recently_evicted = recently_evicted);
            if let Some(delivery) = delivery {
                let sequence = delivery.position.sequence;
                let taken = self.monitor.clone().watch(|| self.take(delivery));
                taken.with_context(|| format!("at message {sequence} of the flow stream"))?;
            }
            self.monitor.set_messages_set_aside(self.set_aside.problem());
            // A quarter, so that the stream still holds what follows the previous checkpoint, should this one be damaged.
            let most_bytes = self.reader.capacity().map_or(u64::MAX, |bytes| bytes / 4);
            let is_due = |unsaved: &Unsaved| unsaved.since.elapsed() >= self.interval || unsaved.bytes >= most_bytes;
            if self.unsaved.as_ref().is_some_and(is_due)
                && let Err(error) = self.begin_save()
            {
                self.note_save(Err(error));
            } else if let Some(outcome) = self.checkpoints.poll() {
                self.note_save(outcome);
            }
        }
        let outcome = self.checkpoints.settle();
        self.note_save(outcome);
        self.begin_save().and_then(|()| self.checkpoints.settle())
    }

    /// Answers the other services' questions while it waits. `None` at shutdown.
    fn next(&mut self, shutdown: &CancellationToken) -> Option<Option<Delivery>> {
        let state = self.detector.state();
        let is_behind = self.progress.borrow().backlog > 0;
        let answer = |question: &Question| match question {
            // The backlog may hold the very verdicts that correlation would find missing.
            Question::Verdicts if is_behind => Answer::Verdicts(None),
            _ => state.answer(question),
        };
        let delivery = async {
            let Some(held) = self.held.take() else { return self.reader.next().await };
            tokio::time::sleep(HOLD_PAUSE).await;
            Some(held)
        };
        let next = self.questions.answer_as_graph(delivery, answer, || state.backfill_offer(is_behind));
        self.runtime.block_on(shutdown.run_until_cancelled(next))
    }

    /// Applies a message, sets it aside, or waits at it.
    fn take(&mut self, delivery: Delivery) -> anyhow::Result<()> {
        let span = tracing::info_span!("apply", subject = %delivery.subject, sequence = delivery.position.sequence);
        continue_trace(&span, delivery.trace.as_deref());
        let _entered = span.enter();
        let message = FlowMessage::decode(&delivery);
        let reason_to_hold = match &message {
            // Another service has been upgraded first. The message waits in the stream for a release that can read it.
            Err(error) if error.is_newer() => Some(error.to_string()),
            _ => self.failures.reason_to_hold(delivery.position, Instant::now()).map(str::to_owned),
        };
        self.monitor.set_blocked(reason_to_hold.as_deref());
        if reason_to_hold.is_some() {
            self.progress.send_modify(|report| report.backlog = delivery.backlog + 1);
            self.held = Some(delivery);
            return Ok(());
        }
        match message {
            Ok(_) if self.failures.is_skipped(delivery.position) => {}
            Ok(message) => match catch_panic(|| self.apply(message, &delivery, &span)) {
                Ok(Ok(())) => {}
                // Inference is waited for until the service is told to stop.
                Ok(Err(error @ InferenceError::Unavailable(_))) => return Err(error.into()),
                Ok(Err(error)) => return self.recover(&delivery, &error.to_string()),
                Err(panic) => return self.recover(&delivery, &panic),
            },
            Err(error) => {
                delivery.count_as_damaged(&error);
                self.set_aside.message(&delivery, &error.to_string());
            }
        }
        self.publish()?;
        self.advance(&delivery);
        Ok(())
    }

    /// The detector is in the middle of a message that it cannot finish, so it goes back to its last checkpoint.
    fn recover(&mut self, delivery: &Delivery, reason: &str) -> anyhow::Result<()> {
        if self.failures.record(delivery.position, reason, Instant::now()) {
            self.set_aside.message(delivery, reason);
        }
        let outcome = self.checkpoints.settle();
        self.note_save(outcome);
        let resume = |state| Detector::resume(state, self.settings.clone(), self.card.clone());
        // There may be no memory for two.
        self.detector = resume(DetectorState::default());
        let (state, bookmark) = self.checkpoints.restore(DetectorState::read)?.unwrap_or_default();
        self.detector = resume(state);
        self.reader = self.bus.read(layout::FLOWS, bookmark.position);
        self.repeats = Repeats::new(bookmark.batches);
        self.clock_watch = ClockWatch::default();
        self.unsaved = None;
        self.progress.send_modify(|report| report.backlog = delivery.backlog + 1);
        Ok(())
    }

    fn apply(&mut self, message: FlowMessage, delivery: &Delivery, span: &tracing::Span) -> Result<(), InferenceError> {
        let inference = WithStandIn { remote: self.inference.within(span.clone()), stand_in: &self.stand_in };
        let detector = &mut self.detector;
        let mut findings: Vec<Finding> = Vec::new();
        match message {
            FlowMessage::Observation(Observation::Flows(_) | Observation::Backfill(_))
                if delivery.id.as_ref().is_some_and(|id| self.repeats.is_repeat(id)) =>
            {
                metrics::counter!("spoor_graph_repeated_batches_total").increment(1);
            }
            FlowMessage::Observation(Observation::Tick(tick)) => {
                let stored = Time((delivery.position.stored_nanos / 1000) as i64);
                if self.clock_watch.calls_for_rewind(tick, stored, detector.is_ahead_of(tick)) {
                    tracing::warn!(%tick, "event time was ahead of ingest's clock, and goes back to it");
                    detector.observe(&Observation::Rewind(tick), &inference, &mut findings)?;
                }
                detector.observe(&Observation::Tick(tick), &inference, &mut findings)?;
            }
            FlowMessage::Observation(observation) => {
                detector.observe(&observation, &inference, &mut findings)?;
                if let Observation::Flows(flows) = observation {
                    metrics::counter!("spoor_graph_flows_total").increment(flows.len() as u64);
                }
            }
            FlowMessage::Verdict(verdict) => detector.state_mut().apply_verdicts(&[verdict]),
        }
        self.unsent.extend(findings);
        Ok(())
    }

    fn publish(&mut self) -> anyhow::Result<()> {
        while let Some(finding) = self.unsent.front() {
            let message = Outgoing::finding(finding)?;
            let Some(stored) = self.runtime.block_on(self.give_up.run_until_cancelled(self.bus.publish(&message)))
            else {
                break;
            };
            match stored {
                Ok(_) => {
                    self.set_aside.forget(finding);
                    metrics::counter!("spoor_graph_findings_total").increment(1);
                }
                Err(too_large) => self.set_aside.finding(finding, &too_large.to_string())?,
            }
            self.unsent.pop_front();
        }
        Ok(())
    }

    fn advance(&mut self, &Delivery { position, backlog, ref payload, .. }: &Delivery) {
        let unsaved = self.unsaved.get_or_insert(Unsaved { position, since: Instant::now(), bytes: 0 });
        unsaved.position = position;
        unsaved.bytes += payload.len() as u64;
        let status = self.detector.status();
        publish_metrics(&status);
        warn_of_limits(&status);
        metrics::gauge!("spoor_graph_backlog_messages").set(backlog as f64);
        self.progress.send_modify(|report| (report.detector, report.backlog) = (status, backlog));
    }

    fn begin_save(&mut self) -> anyhow::Result<()> {
        let Some(Unsaved { position, .. }) = self.unsaved.take() else { return Ok(()) };
        self.saving = Some(position);
        let (batches, findings) = (self.repeats.remembered(), self.unsent.clone());
        let bookmark = Bookmark { position: self.saving, batches, findings, ..Bookmark::default() };
        self.checkpoints.begin_save(self.detector.state(), &bookmark)
    }

    /// A full disk must not stop detection. A save that failed is tried again, even if nothing more comes.
    fn note_save(&mut self, outcome: anyhow::Result<()>) {
        self.monitor.set_storage_problem(self.checkpoints.problem());
        if let (Err(error), Some(position)) = (outcome, self.saving) {
            tracing::error!(error = format!("{error:#}"), "cannot save a checkpoint");
            self.unsaved.get_or_insert(Unsaved { position, since: Instant::now(), bytes: 0 });
        }
    }
}
