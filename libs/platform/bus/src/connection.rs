//! A service's connection to NATS, and publishing to the streams.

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
use backon::{ConstantBuilder, Retryable};
use spoor_process::telemetry::{TRACE_HEADER, trace_header};
use tracing::Instrument;

use crate::{
    format,
    layout::{self, Role},
    message::Outgoing,
};

pub(crate) const RETRY_PAUSE: Duration = Duration::from_millis(500);
const RETRY_FOR_EVER: ConstantBuilder = ConstantBuilder::new().with_delay(RETRY_PAUSE).without_max_times();
/// Servers that were started beside this service may take this long to find each other.
const PROVISION_TIMEOUT: Duration = Duration::from_secs(30);
/// An ordinary start should not be reported as an outage, so the first connection is awaited for this long.
const FIRST_CONNECTION_TIMEOUT: Duration = Duration::from_secs(2);
const ACKNOWLEDGEMENT_TIMEOUT: Duration = Duration::from_secs(5);
const PING_INTERVAL: Duration = Duration::from_secs(10);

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
    pub(crate) jetstream: jetstream::Context,
    pub(crate) role: Role,
    last_failure: Arc<Mutex<Option<String>>>,
}

impl Bus {
    /// Returns within two seconds, whether or not NATS is there, unless it has to create the streams.
    pub async fn connect(options: &BusOptions, role: Role) -> anyhow::Result<Self> {
        let mut connect = ConnectOptions::new()
            .name(role.name())
            .custom_inbox_prefix(role.inbox())
            .ping_interval(PING_INTERVAL)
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
        tokio::time::timeout(FIRST_CONNECTION_TIMEOUT, client.flush()).await.ok();
        let mut jetstream = jetstream::new(client);
        jetstream.set_timeout(ACKNOWLEDGEMENT_TIMEOUT);
        if let Some(replicas) = options.create_streams {
            let quota = layout::Quota { replicas, ..layout::Quota::default() };
            let started = Instant::now();
            let provision = || layout::provision(&jetstream, quota);
            provision.retry(RETRY_FOR_EVER).when(|_| started.elapsed() < PROVISION_TIMEOUT).await?;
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
        let headers = format::headers(format::of_subject(subject).unwrap_or(format::FIRST));
        let mut publish = PublishMessage::build().headers(headers).payload(message.payload.clone());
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
        let attempt = || self.try_publish(message);
        attempt.retry(RETRY_FOR_EVER).when(|error| matches!(error, PublishError::Unavailable { .. })).await
    }

    /// The bucket in which ingest replicas share exporters' templates. It is not replicated, and may come back empty.
    pub async fn templates(&self) -> anyhow::Result<kv::Store> {
        self.jetstream.get_key_value(layout::TEMPLATES_BUCKET).await.context("cannot open the templates bucket")
    }

    pub(crate) fn connections(&self) -> u64 {
        self.jetstream.client().statistics().connects.load(std::sync::atomic::Ordering::Relaxed)
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.jetstream.client().connection_state() == State::Connected
    }

    /// Records how the last operation ended, and logs each new kind of failure once.
    pub(crate) fn note(&self, failure: Option<String>) {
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
