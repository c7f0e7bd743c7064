//! The model behind gRPC. A request is tried until it succeeds, since a detector cannot skip one.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt};
use spoor_model::inference::{
    Answer, Candidates, Embedded, Inference, InferenceError, Input, Neighbourhoods, Scored, Stage,
};
use spoor_process::{
    Stopwatch,
    telemetry::{TRACE_HEADER, trace_header},
};
use tokio_util::sync::CancellationToken;
use tonic::{Code, Request, metadata::AsciiMetadataValue};
use tracing::{Instrument, Span};

use super::{
    MAX_MESSAGE_BYTES, TlsOptions,
    pool::Pool,
    proto::{self, inference_client::InferenceClient},
};

/// A larger request is sent in pieces of about this size, a few at a time, which pods share.
const PIECE_BYTES: usize = 4 << 20;
const PIECES_AT_ONCE: usize = 8;
/// Pings find a dead pod in seconds. This is for a live one that is stuck.
const DEADLINE: Duration = Duration::from_secs(300);

/// Where the graph service finds inference. Each name may stand for many pods.
#[derive(Clone, Debug, clap::Args)]
pub struct InferenceOptions {
    /// The inference service that is always there.
    #[arg(long, env = "SPOOR_INFERENCE", value_name = "HOST:PORT", default_value = "127.0.0.1:50051")]
    pub inference: String,
    /// GPU pods, which take all requests while any of them works.
    #[arg(long, env = "SPOOR_INFERENCE_GPU", value_name = "HOST:PORT")]
    pub inference_gpu: Option<String>,
    #[command(flatten)]
    pub tls: TlsOptions,
}

/// Its [`Inference`] methods block, so they are for the detector's threads and not the runtime's. Cheap to clone.
#[derive(Clone)]
pub struct RemoteInference {
    shared: Arc<Shared>,
    parent: Span,
}

struct Shared {
    pool: Arc<Pool>,
    model_digest: String,
    runtime: tokio::runtime::Handle,
    give_up: CancellationToken,
    waiting: Stopwatch,
    problem: Mutex<Option<String>>,
}

impl RemoteInference {
    /// Requests fail with [`InferenceError::Unavailable`] only once `give_up` is cancelled.
    pub fn new(options: &InferenceOptions, model_digest: String, give_up: CancellationToken) -> anyhow::Result<Self> {
        options.tls.check()?;
        let shared = Shared {
            pool: Pool::start(options, &give_up),
            model_digest,
            runtime: tokio::runtime::Handle::current(),
            give_up,
            waiting: Stopwatch::default(),
            problem: Mutex::default(),
        };
        Ok(Self { shared: Arc::new(shared), parent: Span::none() })
    }

    /// A client whose requests belong to this span's trace, whichever thread makes them.
    pub fn within(&self, parent: Span) -> Self {
        Self { shared: self.shared.clone(), parent }
    }

    /// The time that requests have waited for room at a working pod, added over all requests.
    pub fn wait_seconds(&self) -> f64 {
        self.shared.waiting.seconds()
    }

    /// Why the last attempt failed, until one succeeds.
    pub fn problem(&self) -> Option<String> {
        self.shared.problem.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn call(&self, stage: Stage, input: Input) -> Result<Answer, InferenceError> {
        let method = if stage == Stage::Embed { "embed" } else { "score" };
        let span = tracing::info_span!(parent: &self.parent, "request inference", method);
        let trace = trace_header(&span).and_then(|header| header.parse().ok());
        let started = Instant::now();
        let pieces = input.cut(input.rows() * PIECE_BYTES / (input.value_count() * size_of::<f32>()).max(1));
        let answers = futures::stream::iter(pieces).map(|piece| self.send(stage, piece, trace.as_ref()));
        let answers = answers.buffered(PIECES_AT_ONCE).try_collect().instrument(span);
        let outcome = self.shared.runtime.block_on(self.shared.give_up.run_until_cancelled(answers));
        metrics::histogram!("spoor_graph_inference_seconds", "method" => method).record(started.elapsed());
        outcome
            .unwrap_or_else(|| Err(InferenceError::Unavailable("the service is shutting down".to_owned())))
            .map(Answer::join)
    }

    async fn send(
        &self,
        stage: Stage,
        piece: Input<'_>,
        trace: Option<&AsciiMetadataValue>,
    ) -> Result<Answer, InferenceError> {
        let Shared { pool, model_digest, waiting, .. } = &*self.shared;
        loop {
            let lap = waiting.start();
            let Some(loan) = pool.borrow().await else {
                self.note(self.problem().or_else(|| Some("no inference pod is ready".to_owned())));
                continue;
            };
            drop(lap);
            let mut request = Request::new(proto::Request::new(model_digest.clone(), piece));
            request.set_timeout(DEADLINE);
            if let Some(trace) = trace {
                request.metadata_mut().insert(TRACE_HEADER, trace.clone());
            }
            let mut client = InferenceClient::new(loan.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
            let reply = match stage {
                Stage::Embed => client.embed(request).await,
                Stage::Score => client.score(request).await,
            };
            match reply {
                Ok(answer) => {
                    loan.settle(true);
                    self.note(None);
                    return answer.into_inner().try_into();
                }
                Err(status) if matches!(status.code(), Code::InvalidArgument | Code::OutOfRange) => {
                    return Err(InferenceError::Malformed(status.message().to_owned()));
                }
                Err(status) => {
                    metrics::counter!("spoor_graph_inference_retries_total").increment(1);
                    self.note(Some(format!("inference at {} failed: {}", loan.address, status.message())));
                    loan.settle(false);
                }
            }
        }
    }

    fn note(&self, problem: Option<String>) {
        let mut last = self.shared.problem.lock().unwrap_or_else(PoisonError::into_inner);
        if problem.is_some() && problem != *last {
            tracing::warn!(problem, "trying an inference request again");
        }
        *last = problem;
    }
}

impl Inference for RemoteInference {
    fn embed(&self, graph: &Neighbourhoods) -> Result<Embedded, InferenceError> {
        self.call(Stage::Embed, graph.into()).map(Into::into)
    }

    fn score(&self, candidates: &Candidates) -> Result<Scored, InferenceError> {
        self.call(Stage::Score, candidates.into()).map(Into::into)
    }
}
