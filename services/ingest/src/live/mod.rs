//! Live inputs. They all fill one [`Queue`], which the service empties into JetStream and the forwarder onto disk.

mod health;
mod queue;
mod ticks;
mod udp;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, SystemTime},
};

use spoor_types::{Flow, IngestSettings, Time};
use tokio_util::sync::CancellationToken;

use self::{health::Gauges, ticks::EventClock, udp::Socket};
pub use self::{
    health::{Health, SILENCE_SECONDS, SocketHealth},
    queue::{Entry, Payload, Queue},
    udp::UdpOptions,
};
use crate::datagrams::{Arrival, Decoder, DecoderOptions, IpfixEncoder, SavedDomain};

const HOUSEKEEPING_INTERVAL: Duration = Duration::from_secs(5);

pub fn now() -> Time {
    SystemTime::now().into()
}

/// A thread that panics takes the process with it, so poison means nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What all live inputs of one tenant share.
pub struct Collector {
    pub queue: Queue,
    decoder: Mutex<Decoder>,
    clock: EventClock,
    sockets: Vec<Socket>,
    gauges: Mutex<Gauges>,
}

impl Collector {
    /// Binds the sockets. The kernel holds what arrives until [`Self::run`].
    pub fn bind(udp: &UdpOptions, settings: &IngestSettings) -> anyhow::Result<Arc<Self>> {
        let sites = settings.sites.iter().flat_map(|site| site.exporters.iter().map(|range| (*range, site.id)));
        let rates =
            settings.sampling_rates.iter().flat_map(|rule| rule.exporters.iter().map(|range| (*range, rule.rate)));
        let options = DecoderOptions {
            as_sent: false,
            correct_clocks: !settings.trust_timestamps,
            sampling_rates: rates.collect(),
            sites: sites.collect(),
        };
        Ok(Arc::new(Self {
            queue: Queue::new((settings.buffer_mebibytes as usize) << 20),
            decoder: Mutex::new(Decoder::new(options)),
            clock: EventClock::new(settings.trust_timestamps),
            sockets: udp.bind()?,
            gauges: Mutex::default(),
        }))
    }

    /// Receives datagrams, writes ticks and keeps health up to date. On shutdown it reads what the sockets still hold,
    /// and closes the queue.
    pub async fn run(self: Arc<Self>, shutdown: CancellationToken) -> anyhow::Result<()> {
        let mut receiver = tokio::task::spawn_blocking({
            let collector = self.clone();
            move || udp::receive(&collector, &shutdown)
        });
        let mut interval = tokio::time::interval(HOUSEKEEPING_INTERVAL);
        interval.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let outcome = loop {
            tokio::select! {
                outcome = &mut receiver => break outcome,
                _ = interval.tick() => self.keep_house(),
            }
        };
        self.queue.close();
        outcome?
    }

    fn keep_house(&self) {
        if let Some(time) = self.clock.tick() {
            self.queue.tick(time);
        }
        lock(&self.decoder).expire(now());
        let mut health = self.health();
        lock(&self.gauges).update(&mut health);
    }

    /// Decodes datagrams into the queue. Never waits: flows that find no room are counted and dropped.
    fn offer_datagrams<'a>(&self, datagrams: impl Iterator<Item = (&'a [u8], Arrival)>, flows: &mut Vec<Flow>) {
        let mut decoder = lock(&self.decoder);
        for (datagram, arrival) in datagrams {
            flows.clear();
            decoder.decode(datagram, arrival, flows);
            self.clock.observe(flows);
            let dropped = self.queue.offer(flows);
            if dropped > 0 {
                decoder.count_queue_drops(arrival, dropped);
            }
            if IpfixEncoder::is_end_mark(datagram)
                && let Some(time) = self.clock.finish()
            {
                self.queue.tick(time);
            }
        }
    }

    /// The domains whose templates have changed since the last call, or all of them.
    pub fn save_templates(&self, all: bool) -> Vec<SavedDomain> {
        lock(&self.decoder).save(all)
    }

    pub fn restore_templates(&self, saved: &SavedDomain) {
        let mut released = Vec::new();
        lock(&self.decoder).restore(saved, now(), &mut released);
        self.clock.observe(&released);
        self.queue.offer(&released);
    }

    pub fn health(&self) -> Health {
        let (exporters, totals) = {
            let decoder = lock(&self.decoder);
            (decoder.health(), decoder.totals())
        };
        let sockets = self.sockets.iter().map(Socket::health).collect();
        let mut health = Health { sockets, exporters, totals, queue: self.queue.health() };
        lock(&self.gauges).fill_rates(&mut health);
        health
    }
}
