//! A listener that strangers cannot fill. When it is full, one of their connections makes room for the next.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    net::{IpAddr, Ipv6Addr, SocketAddr},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use axum::{http::Extensions, serve::Listener};
use rustix::process::{Resource, getrlimit};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Notify,
};
use tokio_util::sync::CancellationToken;

/// A new connection has at least this long to show who it is, so that a crowd of real clients do not evict each other.
const GRACE: Duration = Duration::from_millis(100);
/// A process has two listeners at most, so half of its file descriptors remain for its state and its own connections.
const DESCRIPTORS_PER_CONNECTION: u64 = 4;

pub struct FairListener {
    listener: TcpListener,
    max_connections: usize,
    accepted: u64,
    table: Arc<Table>,
}

#[derive(Default)]
struct Table {
    /// By the order in which they were accepted.
    connections: Mutex<BTreeMap<u64, Connection>>,
    one_closed: Notify,
}

struct Connection {
    network: IpAddr,
    accepted: Instant,
    is_authenticated: bool,
    evicted: CancellationToken,
}

/// A connection's place among those of its listener, until it is dropped.
pub struct Slot {
    number: u64,
    evicted: CancellationToken,
    table: Arc<Table>,
}

/// Goes with each request, and names its connection without keeping that connection's place.
#[derive(Clone)]
pub(crate) struct ConnectionId {
    number: u64,
    table: Arc<Table>,
}

/// Says that a request had a valid token. Its connection is never closed to make room from then on.
pub fn mark_authenticated(request: &Extensions) {
    let Some(ConnectionId { number, table }) = request.get() else { return };
    if let Some(connection) = table.lock().get_mut(number) {
        connection.is_authenticated = true;
    }
}

impl FairListener {
    /// It takes fewer connections if the process may not open enough files.
    pub fn new(listener: TcpListener, max_connections: usize) -> Self {
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let affordable = usize::try_from(descriptors / DESCRIPTORS_PER_CONNECTION).unwrap_or(usize::MAX);
        Self { listener, max_connections: max_connections.min(affordable), accepted: 0, table: Arc::default() }
    }

    /// Serve the connection within [`Slot::until_evicted`]. While every place is taken by a client that has
    /// authenticated, further ones wait in the listener's backlog.
    pub async fn accept(&mut self) -> (TcpStream, SocketAddr, Slot) {
        // axum's listener waits out errors, such as a shortage of file descriptors.
        let (socket, peer) = Listener::accept(&mut self.listener).await;
        while self.table.lock().len() >= self.max_connections {
            let patience = self.table.evict_a_stranger();
            _ = tokio::time::timeout(patience, self.table.one_closed.notified()).await;
        }
        self.accepted += 1;
        let evicted = CancellationToken::new();
        let connection = Connection {
            network: network_of(peer.ip()),
            accepted: Instant::now(),
            is_authenticated: false,
            evicted: evicted.clone(),
        };
        self.table.lock().insert(self.accepted, connection);
        (socket, peer, Slot { number: self.accepted, evicted, table: self.table.clone() })
    }
}

impl Table {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<u64, Connection>> {
        self.connections.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the oldest from the address that has the most, so that one flooding host only evicts itself. Returns how
    /// long to wait before trying again.
    fn evict_a_stranger(&self) -> Duration {
        let connections = self.lock();
        let strangers = connections.values().filter(|connection| !connection.is_authenticated);
        let mut counts: HashMap<IpAddr, usize> = HashMap::new();
        for stranger in strangers.clone() {
            *counts.entry(stranger.network).or_default() += 1;
        }
        let Some(stranger) = strangers.min_by_key(|stranger| Reverse(counts[&stranger.network])) else { return GRACE };
        if let Some(grace_left) = GRACE.checked_sub(stranger.accepted.elapsed()) {
            return grace_left;
        }
        if !stranger.evicted.is_cancelled() {
            metrics::counter!("spoor_evicted_connections_total").increment(1);
            stranger.evicted.cancel();
        }
        GRACE
    }
}

impl Slot {
    /// `None` if the connection had to make room first.
    pub async fn until_evicted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.evicted.run_until_cancelled(work).await
    }

    pub(crate) fn id(&self) -> ConnectionId {
        ConnectionId { number: self.number, table: self.table.clone() }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.table.lock().remove(&self.number);
        self.table.one_closed.notify_one();
    }
}

/// One IPv6 host can use every address of its /64.
fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}
