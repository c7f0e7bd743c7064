//! The inference service on its own: a gRPC server with a bounded queue in front of the model.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Instant,
};

use anyhow::Context as _;
use spoor_model::Model;
use spoor_runtime::{
    Context, Stopwatch,
    grpc::{
        MAX_MESSAGE_BYTES, TlsOptions,
        proto::{self, inference_server},
    },
    report::{InferenceReport, Report},
    telemetry::{TRACE_HEADER, continue_trace},
};
use spoor_types::inference::{Candidates, Inference, InferenceError, Neighbourhoods};
use tokio::{net::TcpListener, sync::Semaphore};
use tonic::{Request, Response, Status, metadata::MetadataMap};

use crate::Engine;

/// Requests that are running or waiting. The graph service sends two at a time.
const QUEUE_LENGTH: usize = 32;

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// Where to serve gRPC.
    #[arg(long, env = "SPOOR_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:50051")]
    pub listen: SocketAddr,
    /// What to compute on. One back end never stands in for the other.
    #[arg(long, env = "SPOOR_BACKEND", value_enum, default_value = "cpu")]
    pub backend: Backend,
    #[command(flatten)]
    pub tls: TlsOptions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Backend {
    Cpu,
    Cuda,
}

pub async fn run(options: Options, model: Model, context: Context) -> anyhow::Result<()> {
    anyhow::ensure!(
        options.backend == Backend::Cpu,
        "this build of Spoor has no CUDA back end, so it cannot use a GPU; set gpu.maxReplicas to 0"
    );
    options.tls.check()?;
    let shared = Arc::new(Shared {
        engine: Engine::new(model),
        queue: Semaphore::new(QUEUE_LENGTH),
        turn: Arc::new(Semaphore::new(1)),
        requests: AtomicU64::default(),
        work: AtomicU64::default(),
        busy: Stopwatch::default(),
        waiting: Stopwatch::default(),
    });
    let listener =
        TcpListener::bind(options.listen).await.with_context(|| format!("cannot listen on {}", options.listen))?;
    let server =
        inference_server::InferenceServer::new(Server(shared.clone())).max_decoding_message_size(MAX_MESSAGE_BYTES);
    context.monitor.report_with(move || Report { inference: Some(shared.report()), ..Default::default() });
    context.monitor.set_ready(true);
    let incoming = options.tls.incoming(listener);
    Ok(tonic::transport::Server::builder()
        .serve_with_incoming_shutdown(server, incoming, context.shutdown.cancelled())
        .await?)
}

struct Server(Arc<Shared>);

struct Shared {
    engine: Engine,
    queue: Semaphore,
    /// One request runs at a time, on all of the back end's threads.
    turn: Arc<Semaphore>,
    requests: AtomicU64,
    work: AtomicU64,
    busy: Stopwatch,
    waiting: Stopwatch,
}

impl Shared {
    fn report(&self) -> InferenceReport {
        InferenceReport {
            requests: self.requests.load(Ordering::Relaxed),
            work: self.work.load(Ordering::Relaxed),
            busy_seconds: self.busy.seconds(),
            wait_seconds: self.waiting.seconds(),
        }
    }
}

impl Server {
    async fn compute<A: Send + 'static>(
        &self,
        (metadata, model_digest): (MetadataMap, String),
        work: usize,
        compute: impl FnOnce(&Engine) -> Result<A, InferenceError> + Send + 'static,
    ) -> Result<A, Status> {
        let span = tracing::info_span!("infer", work);
        continue_trace(&span, metadata.get(TRACE_HEADER).and_then(|header| header.to_str().ok()));
        let held = &self.0.engine.card().digest;
        if model_digest != *held {
            return Err(Status::failed_precondition(format!("this pod holds the weights {held}")));
        }
        let Ok(_place) = self.0.queue.try_acquire() else {
            metrics::counter!("spoor_inference_overloads_total").increment(1);
            return Err(Status::resource_exhausted(format!("{QUEUE_LENGTH} requests are queued already")));
        };
        let lap = self.0.waiting.start();
        let turn = self.0.turn.clone().acquire_owned().await;
        drop(lap);

        let shared = self.0.clone();
        // The turn goes with the work, which runs to its end even if the caller hangs up.
        let answer = tokio::task::spawn_blocking(move || {
            let (_turn, _lap, started) = (turn, shared.busy.start(), Instant::now());
            let answer = span.in_scope(|| compute(&shared.engine));
            metrics::histogram!("spoor_inference_busy_seconds").record(started.elapsed());
            shared.requests.fetch_add(1, Ordering::Relaxed);
            shared.work.fetch_add(work as u64, Ordering::Relaxed);
            answer
        });
        answer.await.map_err(|panic| Status::internal(panic.to_string()))?.map_err(|error| match error {
            InferenceError::Malformed(reason) => Status::invalid_argument(reason),
            InferenceError::Unavailable(reason) => Status::unavailable(reason),
        })
    }
}

fn work_of(graph: &Neighbourhoods) -> usize {
    graph.hosts.len() + graph.edges.len()
}

#[tonic::async_trait]
impl inference_server::Inference for Server {
    async fn embed(&self, request: Request<proto::EmbedRequest>) -> Result<Response<proto::Embedded>, Status> {
        let (metadata, _, proto::EmbedRequest { model_digest, graph }) = request.into_parts();
        let graph = Neighbourhoods::from(graph.unwrap_or_default());
        let embedded = self.compute((metadata, model_digest), work_of(&graph), move |engine| engine.embed(&graph));
        Ok(Response::new(embedded.await?.into()))
    }

    async fn score(&self, request: Request<proto::ScoreRequest>) -> Result<Response<proto::Scored>, Status> {
        let (metadata, _, request) = request.into_parts();
        let (model_digest, candidates) = (request.model_digest.clone(), Candidates::from(request));
        let work = work_of(&candidates.graph) + candidates.neighbours.len() + candidates.history.len();
        let scored = self.compute((metadata, model_digest), work, move |engine| engine.score(&candidates));
        Ok(Response::new(scored.await?.into()))
    }
}
