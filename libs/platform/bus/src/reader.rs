//! Reads a stream in order from a position that the reader's own checkpoint or transaction holds.
//!
//! The server keeps nothing that matters: the consumer is unreplicated and in memory, and any doubt about it (a
//! reconnection, a missed delivery, a silence) is settled by making a new one.

use std::{
    collections::VecDeque,
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Context as _, bail, ensure};
use async_nats::{
    StatusCode, Subscriber,
    jetstream::{
        self,
        consumer::{AckPolicy, DeliverPolicy, PullConsumer, pull},
    },
};
use futures::StreamExt;

use crate::{
    connection::{Bus, RETRY_PAUSE},
    message::{Delivery, Position},
};

/// The most that one pull brings into memory, unless a single message is larger.
const PULL_BYTES: usize = 4 << 20;
const PULL_LIFE: Duration = Duration::from_secs(5);
const EVICTION_MEMORY: Duration = Duration::from_secs(3600);
const EVICTION_ENTRY_SPAN: Duration = Duration::from_secs(60);
/// The server removes a consumer that has been abandoned for this long.
const IDLE_CONSUMER_LIFE: Duration = Duration::from_secs(60);

pub struct Reader {
    bus: Bus,
    stream: &'static str,
    last: Option<Position>,
    /// The stream no longer holds `last` under its sequence number, so only its time says where to go on.
    rewound: bool,
    session: Option<Session>,
    capacity: Option<u64>,
    /// When messages were found missing, and how many: at most one entry a minute.
    evictions: VecDeque<(Instant, u64)>,
}

struct Session {
    consumer: PullConsumer,
    inbox: String,
    subscription: Subscriber,
    delivered: u64,
    /// The messages that the open pull may still bring.
    pull: Option<usize>,
    pull_bytes: usize,
    connection: u64,
}

impl Bus {
    /// Reads [`crate::layout::FLOWS`] or [`crate::layout::FINDINGS`] in order, from after a position or else from the
    /// start.
    pub fn read(&self, stream: &'static str, after: Option<Position>) -> Reader {
        Reader {
            bus: self.clone(),
            stream,
            last: after,
            rewound: false,
            session: None,
            capacity: None,
            evictions: VecDeque::new(),
        }
    }
}

impl Reader {
    /// The next message, or `None` after a few seconds without one, whether the stream is quiet or NATS is away.
    pub async fn next(&mut self) -> Option<Delivery> {
        match self.try_next().await {
            Ok(delivery) => {
                self.bus.note(None);
                delivery
            }
            Err(error) => {
                self.bus.note(Some(format!("cannot read {}: {error}", self.stream)));
                self.session = None;
                tokio::time::sleep(RETRY_PAUSE).await;
                None
            }
        }
    }

    /// The bytes that the stream keeps, if it has a limit and has been reached.
    pub fn capacity(&self) -> Option<u64> {
        self.capacity
    }

    /// Messages that the stream's limits removed before they were read, in the last hour.
    pub fn recently_evicted(&self) -> u64 {
        self.evictions.iter().filter(|(at, _)| at.elapsed() < EVICTION_MEMORY).map(|(_, count)| count).sum()
    }

    async fn try_next(&mut self) -> anyhow::Result<Option<Delivery>> {
        loop {
            let session = match &mut self.session {
                Some(session) => session,
                None => {
                    let session = self.open().await?;
                    self.bus.note(None);
                    self.session.insert(session)
                }
            };
            let Some(delivery) = session.next(&self.bus).await? else { return Ok(None) };
            let position = delivery.position;
            match self.last.filter(|_| !self.rewound) {
                Some(last) if position == last => continue,
                Some(last) if position.sequence <= last.sequence => {
                    self.rewound = true;
                    self.session = None;
                    continue;
                }
                Some(last) => self.count_evicted(position.sequence - last.sequence - 1),
                None if self.rewound => {}
                None => self.count_evicted(position.sequence - 1),
            }
            self.last = Some(position);
            self.rewound = false;
            return Ok(Some(delivery));
        }
    }

    async fn open(&mut self) -> anyhow::Result<Session> {
        ensure!(self.bus.is_connected(), "not connected to NATS");
        let stream = self.bus.jetstream.get_stream(self.stream).await?;
        self.capacity = stream.cached_info().config.max_bytes.try_into().ok();
        let newest = stream.cached_info().state.last_sequence;
        self.rewound |= self.last.is_some_and(|last| newest < last.sequence);
        let deliver_policy = match self.last {
            None => DeliverPolicy::All,
            Some(last) if self.rewound => {
                tracing::warn!(stream = self.stream, "the stream was lost or cut short; reading on by time");
                let after = SystemTime::UNIX_EPOCH + Duration::from_nanos(last.stored_nanos + 1);
                DeliverPolicy::ByStartTime { start_time: after.into() }
            }
            // The last message is asked for again, to see that it is still the same one.
            Some(last) => DeliverPolicy::ByStartSequence { start_sequence: last.sequence },
        };
        let config = pull::Config {
            deliver_policy,
            ack_policy: AckPolicy::None,
            num_replicas: 1,
            memory_storage: true,
            inactive_threshold: IDLE_CONSUMER_LIFE,
            ..Default::default()
        };
        let connection = self.bus.connections();
        let consumer = stream.create_consumer(config).await?;
        let client = self.bus.jetstream.client();
        let inbox = client.new_inbox();
        let subscription = client.subscribe(inbox.clone()).await?;
        Ok(Session { consumer, inbox, subscription, delivered: 0, pull: None, pull_bytes: PULL_BYTES, connection })
    }

    fn count_evicted(&mut self, messages: u64) {
        if messages == 0 {
            return;
        }
        metrics::counter!("spoor_bus_evicted_messages_total", "stream" => self.stream).increment(messages);
        self.evictions.retain(|(at, _)| at.elapsed() < EVICTION_MEMORY);
        match self.evictions.back_mut() {
            Some((at, count)) if at.elapsed() < EVICTION_ENTRY_SPAN => *count += messages,
            _ => {
                tracing::warn!(stream = self.stream, messages, "messages were evicted before they were read");
                self.evictions.push_back((Instant::now(), messages));
            }
        }
    }
}

impl Session {
    async fn next(&mut self, bus: &Bus) -> anyhow::Result<Option<Delivery>> {
        loop {
            if self.pull.is_none() {
                // The count is out of reach, so the pull ends on time or size, and the server says when it has.
                let pull = pull::BatchConfig {
                    batch: PULL_BYTES,
                    max_bytes: self.pull_bytes,
                    expires: Some(PULL_LIFE),
                    ..Default::default()
                };
                self.consumer.request_batch(pull, self.inbox.clone().into()).await?;
                self.pull = Some(PULL_BYTES);
            }
            let message = self.receive(bus).await?;
            let description = message.description.as_deref().unwrap_or_default();
            match message.status {
                None => return self.accept(message, bus).map(Some),
                Some(StatusCode::TIMEOUT) => {
                    // No later delivery may come for hours to show that the last ones went missing.
                    let unsent = message.headers.as_ref().and_then(|headers| headers.get("Nats-Pending-Messages"));
                    let unsent = unsent.and_then(|count| count.as_str().parse().ok());
                    let awaited = self.pull.take();
                    ensure!(unsent.is_none() || unsent == awaited, "a delivery went missing on the way");
                    return Ok(None);
                }
                Some(StatusCode::REQUEST_TERMINATED) if description.contains("MaxBytes") => {
                    let brought_nothing = self.pull.take() == Some(PULL_BYTES);
                    self.pull_bytes = if brought_nothing { self.pull_bytes.saturating_mul(2) } else { PULL_BYTES };
                }
                Some(status) => bail!("the server ended the consumer: {status} {description}"),
            }
        }
    }

    async fn receive(&mut self, bus: &Bus) -> anyhow::Result<async_nats::Message> {
        for _ in 0..2 * PULL_LIFE.as_secs() {
            if let Ok(message) = tokio::time::timeout(Duration::from_secs(1), self.subscription.next()).await {
                return message.context("the subscription ended");
            }
            ensure!(bus.connections() == self.connection, "the connection was lost");
        }
        bail!("the server fell silent")
    }

    fn accept(&mut self, message: async_nats::Message, bus: &Bus) -> anyhow::Result<Delivery> {
        let message = jetstream::Message { message, context: bus.jetstream.clone() };
        let info = message.info().map_err(anyhow::Error::from_boxed)?;
        self.delivered += 1;
        self.pull = self.pull.map(|awaited| awaited - 1);
        ensure!(info.consumer_sequence == self.delivered, "a delivery went missing on the way");
        let stored_nanos = info.published.unix_timestamp_nanos().try_into()?;
        let position = Position { sequence: info.stream_sequence, stored_nanos };
        let backlog = info.pending;
        let async_nats::Message { subject, payload, headers, .. } = message.message;
        Ok(Delivery::new(subject, headers.as_ref(), payload, position, backlog))
    }
}
