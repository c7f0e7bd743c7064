//! A tenant's NATS account: two JetStream streams and a key-value bucket.

pub mod layout;
mod questions;
mod reader;
#[cfg(feature = "testing")]
pub mod testing;

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use anyhow::Context as _;
use async_nats::{
    ConnectOptions,
    connection::State,
    jetstream::{self, kv, message::PublishMessage},
};
use bytes::Bytes;
use spoor_findings::{Finding, Verdict};
use spoor_process::telemetry::{TRACE_HEADER, trace_header};
use spoor_records::{DamagedBatch, FlowBatch, Lease, Observation, PeerName, Time};
use tracing::Instrument;

pub use self::{
    layout::Role,
    questions::Questions,
    reader::{Delivery, Position, Reader},
};

const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// How a service reaches NATS.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct BusOptions {
    /// The NATS servers, separated by commas.
    #[arg(long, env = "SPOOR_NATS_URL", value_name = "URL", default_value = "nats://127.0.0.1:4222")]
    pub nats_url: String,
    /// This service's NATS credentials file.
    #[arg(long, env = "SPOOR_NATS_CREDENTIALS", value_name = "FILE")]
    pub nats_credentials: Option<PathBuf>,
    /// Require TLS, and trust the authorities in this PEM file.
    #[arg(long, env = "SPOOR_NATS_CA", value_name = "FILE")]
    pub nats_ca: Option<PathBuf>,
    /// Create the streams, with the default quota and on this many servers. On Kubernetes the operator does that.
    #[arg(long, value_name = "REPLICAS", num_args = 0..=1, default_missing_value = "1")]
    pub create_streams: Option<usize>,
}

#[derive(Debug, thiserror::Error)]
pub enum DamagedMessage {
    #[error(transparent)]
    Batch(#[from] DamagedBatch),
    #[error("nothing is known of the subject {0}")]
    Subject(String),
    #[error("the message is not the expected JSON: {0}")]
    Json(#[from] serde_json::Error),
}

/// One entry of the flow stream. The graph service applies them in stream order.
#[derive(Clone, Debug, PartialEq)]
pub enum FlowMessage {
    Observation(Observation<'static>),
    Verdict(Verdict),
}

impl FlowMessage {
    pub fn decode(delivery: &Delivery) -> Result<Self, DamagedMessage> {
        let payload = &delivery.payload[..];
        let observation = match delivery.subject.as_str() {
            layout::BATCH_SUBJECT => Observation::Flows(FlowBatch::decode(payload)?.into()),
            layout::BACKFILL_SUBJECT => Observation::Backfill(FlowBatch::decode(payload)?.into()),
            layout::NAMES_SUBJECT => Observation::Names(serde_json::from_slice(payload)?),
            layout::TICK_SUBJECT => Observation::Tick(Time(serde_json::from_slice(payload)?)),
            layout::LEASE_SUBJECT => Observation::Lease(serde_json::from_slice(payload)?),
            layout::VERDICT_SUBJECT => return Ok(Self::Verdict(serde_json::from_slice(payload)?)),
            other => return Err(DamagedMessage::Subject(other.to_owned())),
        };
        Ok(Self::Observation(observation))
    }
}

/// A message on its way to a stream. Cheap to clone.
///
/// JetStream stores an id once within [`layout::DUPLICATE_WINDOW`], so sending a message again is harmless.
#[derive(Clone, Debug)]
pub struct Outgoing {
    subject: &'static str,
    id: String,
    payload: Bytes,
}

impl Outgoing {
    pub fn flows(id: String, batch: FlowBatch) -> Self {
        Self { subject: layout::BATCH_SUBJECT, id, payload: batch.into_bytes().into() }
    }

    pub fn backfill(id: String, batch: FlowBatch) -> Self {
        Self { subject: layout::BACKFILL_SUBJECT, ..Self::flows(id, batch) }
    }

    pub fn names(id: String, names: &[PeerName]) -> serde_json::Result<Self> {
        Ok(Self { subject: layout::NAMES_SUBJECT, id, payload: serde_json::to_vec(names)?.into() })
    }

    /// Ticks need no id: one that is repeated changes nothing.
    pub fn tick(time: Time) -> Self {
        Self { subject: layout::TICK_SUBJECT, id: String::new(), payload: time.0.to_string().into() }
    }

    pub fn verdict(id: String, verdict: &Verdict) -> serde_json::Result<Self> {
        Ok(Self { subject: layout::VERDICT_SUBJECT, id, payload: serde_json::to_vec(verdict)?.into() })
    }

    pub fn lease(id: String, lease: &Lease) -> serde_json::Result<Self> {
        Ok(Self { subject: layout::LEASE_SUBJECT, id, payload: serde_json::to_vec(lease)?.into() })
    }

    pub fn finding(finding: &Finding) -> serde_json::Result<Self> {
        let payload = serde_json::to_vec(finding)?.into();
        Ok(Self { subject: layout::FINDING_SUBJECT, id: finding.id.clone(), payload })
    }
}

/// JetStream's acknowledgement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stored {
    pub sequence: u64,
    /// The stream already held a message with this id, and kept that one.
    pub duplicate: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum PublishError {
    #[error("a message for {subject} has {bytes} bytes, more than the NATS server accepts; raise its max_payload")]
    TooLarge { subject: &'static str, bytes: usize },
    #[error("cannot publish to {subject}: {cause}")]
    Unavailable { subject: &'static str, cause: String },
}

/// A service's connection. It reconnects by itself, and is cheap to clone.
#[derive(Clone)]
pub struct Bus {
    jetstream: jetstream::Context,
    role: Role,
    last_failure: Arc<Mutex<Option<String>>>,
}

impl Bus {
    /// Returns within two seconds, whether or not NATS is there, unless it has to create the streams.
    pub async fn connect(options: &BusOptions, role: Role) -> anyhow::Result<Self> {
        let mut connect = ConnectOptions::new()
            .name(role.name())
            .custom_inbox_prefix(role.inbox())
            .ping_interval(Duration::from_secs(10))
            .retry_on_initial_connect();
        if let Some(path) = &options.nats_credentials {
            let read = connect.credentials_file(path).await;
            connect = read.with_context(|| format!("cannot read NATS credentials from {}", path.display()))?;
        }
        if let Some(path) = &options.nats_ca {
            connect = connect.add_root_certificates(path.clone()).require_tls(true);
        }
        let servers: Vec<&str> = options.nats_url.split(',').collect();
        let client = connect.connect(servers).await.context("cannot use --nats-url")?;
        // An ordinary start should not be reported as an outage.
        tokio::time::timeout(Duration::from_secs(2), client.flush()).await.ok();
        let mut jetstream = jetstream::new(client);
        jetstream.set_timeout(Duration::from_secs(5));
        if let Some(replicas) = options.create_streams {
            // Servers that were started beside this service may still be finding each other.
            let (quota, started) = (layout::Quota { replicas, ..layout::Quota::default() }, Instant::now());
            while let Err(error) = layout::provision(&jetstream, quota).await {
                anyhow::ensure!(started.elapsed() < Duration::from_secs(30), error);
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
        Ok(Self { jetstream, role, last_failure: Arc::default() })
    }

    /// Why the bus cannot be used at present, for [`spoor_process::report::Report::bus_problem`].
    pub fn problem(&self) -> Option<String> {
        if !self.is_connected() {
            return Some("not connected to NATS".to_owned());
        }
        self.last_failure.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Tries once, and waits up to five seconds for the acknowledgement. The current span becomes the trace's parent.
    pub async fn try_publish(&self, message: &Outgoing) -> Result<Stored, PublishError> {
        let subject = message.subject;
        if !self.is_connected() {
            return Err(PublishError::Unavailable { subject, cause: "not connected to NATS".to_owned() });
        }
        let span = tracing::info_span!("publish", subject, bytes = message.payload.len());
        let mut publish = PublishMessage::build().payload(message.payload.clone());
        if !message.id.is_empty() {
            publish = publish.message_id(&message.id);
        }
        if let Some(header) = trace_header(&span) {
            publish = publish.header(TRACE_HEADER, header);
        }
        let acknowledged = async { self.jetstream.send_publish(subject, publish).await?.await };
        let outcome = acknowledged.instrument(span).await.map_err(|error| match error.kind() {
            jetstream::context::PublishErrorKind::MaxPayloadExceeded => {
                PublishError::TooLarge { subject, bytes: message.payload.len() }
            }
            _ => PublishError::Unavailable { subject, cause: error.to_string() },
        });
        self.note(outcome.as_ref().err().map(ToString::to_string));
        outcome.map(|ack| Stored { sequence: ack.sequence, duplicate: ack.duplicate })
    }

    /// Tries until the message is stored, so the only error is [`PublishError::TooLarge`]. Drop the future to give up.
    ///
    /// Messages keep their order if each is awaited before the next is sent.
    pub async fn publish(&self, message: &Outgoing) -> Result<Stored, PublishError> {
        loop {
            match self.try_publish(message).await {
                Err(PublishError::Unavailable { .. }) => tokio::time::sleep(RETRY_PAUSE).await,
                outcome => return outcome,
            }
        }
    }

    /// The bucket in which ingest replicas share exporters' templates. It is not replicated, and may come back empty.
    pub async fn templates(&self) -> anyhow::Result<kv::Store> {
        self.jetstream.get_key_value(layout::TEMPLATES_BUCKET).await.context("cannot open the templates bucket")
    }

    /// Reads [`layout::FLOWS`] or [`layout::FINDINGS`] in order, from after a position or else from the start.
    pub fn read(&self, stream: &'static str, after: Option<Position>) -> Reader {
        Reader::new(self.clone(), stream, after)
    }

    fn connections(&self) -> u64 {
        self.jetstream.client().statistics().connects.load(std::sync::atomic::Ordering::Relaxed)
    }

    fn is_connected(&self) -> bool {
        self.jetstream.client().connection_state() == State::Connected
    }

    /// Records how the last operation ended, and logs each new kind of failure once.
    fn note(&self, failure: Option<String>) {
        let mut last = self.last_failure.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(failure) = &failure {
            metrics::counter!("spoor_bus_failures_total").increment(1);
            if last.as_ref() != Some(failure) {
                tracing::warn!(failure, "NATS operation failed");
            }
        }
        *last = failure;
    }
}
