//! Finds inference pods by DNS and hands out their turns, least loaded first.
//!
//! Requests queue here rather than at a pod, so a pod that has just appeared takes the very next one.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use hyper_util::rt::TokioIo;
use tokio::{net::TcpStream, sync::Notify};
use tonic::transport::{Channel, Endpoint, Uri};

use crate::{options::InferenceOptions, tls::TlsOptions};

/// Some run as a batch while the others gather for the next.
const REQUESTS_PER_POD: usize = 8;
const LOOKUP_INTERVAL: Duration = Duration::from_secs(2);
/// For how long a pod that failed is left alone. A GPU pod has the CPU pod behind it, so it can wait longer.
const REST: Duration = Duration::from_millis(500);
const GPU_REST: Duration = Duration::from_secs(5);

pub(super) struct Pool {
    pods: Mutex<Vec<Pod>>,
    changed: Notify,
    wanted: Notify,
}

struct Pod {
    address: SocketAddr,
    gpu: bool,
    channel: Channel,
    in_flight: usize,
    last_used: Option<Instant>,
    resting_until: Option<Instant>,
}

#[derive(PartialEq, Eq)]
enum Shortage {
    AllBusy,
    NoneWorking,
}

/// The right to one request at one pod.
pub(super) struct Permit<'a> {
    pool: &'a Pool,
    pub(super) address: SocketAddr,
    pub(super) channel: Channel,
}

impl Pool {
    /// Looks the names up, for as long as `stop` is not cancelled, but only while there are requests.
    pub(super) fn start(options: &InferenceOptions, stop: &tokio_util::sync::CancellationToken) -> Arc<Self> {
        let pool = Arc::new(Self { pods: Mutex::default(), changed: Notify::new(), wanted: Notify::new() });
        let follower = pool.clone();
        let options = options.clone();
        tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
            loop {
                follower.look_up(&options.inference, false, &options.tls).await;
                if let Some(name) = &options.inference_gpu {
                    follower.look_up(name, true, &options.tls).await;
                }
                tokio::time::sleep(LOOKUP_INTERVAL).await;
                follower.wanted.notified().await;
            }
        }));
        pool
    }

    /// Waits for room at a pod. `None` means that no pod is working just now.
    pub(super) async fn acquire(&self) -> Option<Permit<'_>> {
        loop {
            self.wanted.notify_one();
            let changed = self.changed.notified();
            let shortage = match self.try_acquire() {
                Ok(permit) => return Some(permit),
                Err(shortage) => shortage,
            };
            let timed_out = tokio::time::timeout(REST, changed).await.is_err();
            if timed_out && shortage == Shortage::NoneWorking {
                return None;
            }
        }
    }

    fn try_acquire(&self) -> Result<Permit<'_>, Shortage> {
        let mut pods = self.pods();
        let now = Instant::now();
        let is_working = |pod: &Pod| pod.resting_until.is_none_or(|until| until <= now);
        // A slice on the CPU would hold up a sweep that GPUs share, so the CPU serves only in their absence.
        let use_gpu = pods.iter().any(|pod| pod.gpu && is_working(pod));
        let usable = pods.iter_mut().filter(|pod| pod.gpu == use_gpu && is_working(pod));
        let pod = usable.min_by_key(|pod| (pod.in_flight, pod.last_used)).ok_or(Shortage::NoneWorking)?;
        if pod.in_flight >= REQUESTS_PER_POD {
            return Err(Shortage::AllBusy);
        }
        pod.in_flight += 1;
        pod.last_used = Some(now);
        Ok(Permit { pool: self, address: pod.address, channel: pod.channel.clone() })
    }

    async fn look_up(&self, name: &str, gpu: bool, tls: &TlsOptions) {
        let found = tokio::net::lookup_host(name).await.map(Iterator::collect::<Vec<_>>);
        let mut pods = self.pods();
        // A name with no pods and a DNS outage look alike, so a pod that answers is kept through either.
        pods.retain(|pod| match &found {
            _ if pod.gpu != gpu => true,
            Ok(addresses) => addresses.contains(&pod.address),
            Err(_) => pod.resting_until.is_none(),
        });
        for address in found.unwrap_or_default() {
            if !pods.iter().any(|pod| pod.address == address) {
                let channel = channel(address, tls.clone());
                pods.push(Pod { address, gpu, channel, in_flight: 0, last_used: None, resting_until: None });
            }
        }
        self.changed.notify_waiters();
    }

    fn pods(&self) -> MutexGuard<'_, Vec<Pod>> {
        self.pods.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Permit<'_> {
    pub(super) fn succeeded(self) {
        self.update(|pod| pod.resting_until = None);
    }

    pub(super) fn failed(self) {
        self.update(|pod| {
            let rest = if pod.gpu { GPU_REST } else { REST };
            pod.resting_until = Some(Instant::now() + rest);
        });
    }

    fn update(&self, change: impl FnOnce(&mut Pod)) {
        if let Some(pod) = self.pool.pods().iter_mut().find(|pod| pod.address == self.address) {
            change(pod);
        }
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.update(|pod| pod.in_flight = pod.in_flight.saturating_sub(1));
        self.pool.changed.notify_waiters();
    }
}

fn channel(address: SocketAddr, tls: TlsOptions) -> Channel {
    let connector = tower::service_fn(move |_: Uri| {
        let tls = tls.clone();
        async move { anyhow::Ok(TokioIo::new(tls.connect(TcpStream::connect(address).await?).await?)) }
    });
    Endpoint::from_static("http://inference")
        .connect_timeout(Duration::from_secs(3))
        .http2_keep_alive_interval(Duration::from_secs(5))
        .keep_alive_timeout(Duration::from_secs(15))
        .connect_with_connector_lazy(connector)
}
