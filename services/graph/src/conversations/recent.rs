//! Connections seen lately, to recognise their other half, their later slices and their duplicates.

use std::{mem, net::IpAddr};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use spoor_types::{Flow, proto, tcp};

use super::{is_sampled, whole_flags};
use crate::clock::{Millis, SECOND, millis};

/// A TCP port is not reused this soon, so a record within it belongs to the same connection.
const TCP_IDLE: Millis = 330 * SECOND;
/// A record this long may have been cut by an active timeout. The next slice then ends up to an hour later.
const LONG: Millis = 50 * SECOND;
const LONG_MEMORY: Millis = 3900 * SECOND;
const MAX_GENERATION: usize = 400_000;

/// The same for both directions.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Key {
    /// Site, protocol and both ports.
    packed: u64,
    addresses: [u128; 2],
}

impl Key {
    /// The key, and which of its two ends is the record's source.
    pub fn of(flow: &Flow) -> (Self, usize) {
        // ICMP exporters put the type in a port field, and a question's differs from its answer's.
        let has_ports = !matches!(flow.proto, proto::ICMP | proto::ICMP6);
        let end = |address: IpAddr, port: Option<u16>| {
            let bits = match address {
                IpAddr::V4(v4) => v4.to_ipv6_mapped().to_bits(),
                IpAddr::V6(v6) => v6.to_bits(),
            };
            (bits, u64::from(port.filter(|_| has_ports).unwrap_or(0)))
        };
        let (source, target) = (end(flow.src_ip, flow.src_port), end(flow.dst_ip, flow.dst_port));
        let (low, high, side) = if source <= target { (source, target, 0) } else { (target, source, 1) };
        let packed = u64::from(flow.site) << 40 | u64::from(flow.proto) << 32 | low.1 << 16 | high.1;
        (Self { packed, addresses: [low.0, high.0] }, side)
    }
}

/// The last record from one end.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Seen {
    start: Millis,
    end: Millis,
    bytes: f32,
    sensor: u32,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Connection {
    pub client_side: Option<usize>,
    pub opened: Millis,
    last_end: Millis,
    seen: [Option<Seen>; 2],
    /// Each end's place in the queue of waiting halves.
    pub tickets: [Option<u64>; 2],
}

impl Connection {
    /// Whether another observation point already reported this traffic. If not, the record is remembered.
    pub fn is_duplicate(&mut self, side: usize, flow: &Flow) -> bool {
        let bytes = flow.src_bytes.get().or(flow.dst_bytes.get()).unwrap_or(0) as f32;
        let new = Seen { start: millis(flow.start), end: millis(flow.end()), bytes, sensor: flow.sensor };
        let duplicate = self.seen[side].is_some_and(|old| {
            if old.sensor != new.sensor {
                // Two exporters cut a connection differently, so the first keeps it for as long as it reports it.
                return new.start <= old.end + 2 * SECOND;
            }
            // sFlow sends a record for each sampled packet, and those of one transfer are all alike.
            if new.sensor != 0 && is_sampled(flow) {
                return false;
            }
            // Without sensor ids, only a near copy is safe to drop. Adjoining slices share a moment but not a start.
            let tolerance = (2 * SECOND).max((old.end - old.start) / 4);
            (new.start - old.start).abs() < tolerance
                && (new.bytes - old.bytes).abs() <= 0.1 * old.bytes
                && flow.src_port.is_some()
        });
        if !duplicate {
            self.seen[side] = Some(new);
        }
        duplicate
    }

    pub fn continues(&self, flow: &Flow, start: Millis) -> bool {
        let silence = match whole_flags(flow) {
            // A repeated SYN is the same attempt.
            Some(flags) if flags & tcp::SYN != 0 => 10 * SECOND,
            Some(_) => LONG_MEMORY,
            None if flow.proto == proto::TCP && flow.src_port.is_some() => TCP_IDLE,
            // Datagrams from a fixed port are separate exchanges, unless they have been flowing for a while.
            None if self.last_end - self.opened >= LONG => 30 * SECOND,
            None => 0,
        };
        self.client_side.is_some() && start - self.last_end <= silence
    }

    pub fn note(&mut self, client_side: usize, start: Millis, end: Millis, continues: bool) {
        self.client_side = Some(client_side);
        (self.opened, self.last_end) = if continues { (self.opened, self.last_end.max(end)) } else { (start, end) };
    }
}

/// Three generations, so that forgetting costs nothing per record.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Recent {
    current: HashMap<Key, Connection>,
    previous: HashMap<Key, Connection>,
    long: HashMap<Key, Connection>,
    rotated: Millis,
}

impl Recent {
    pub fn connection(&mut self, key: Key, flow: &Flow, now: Millis) -> &mut Connection {
        if now.abs_diff(self.rotated) >= TCP_IDLE.unsigned_abs() || self.current.len() >= MAX_GENERATION {
            self.rotate(now);
        }
        let may_be_a_slice =
            millis(flow.end()) - millis(flow.start) >= LONG || whole_flags(flow).is_none_or(|f| f & tcp::SYN == 0);
        self.current.entry(key).or_insert_with(|| {
            let long = || if may_be_a_slice { self.long.remove(&key) } else { None };
            self.previous.remove(&key).or_else(long).unwrap_or_default()
        })
    }

    fn rotate(&mut self, now: Millis) {
        self.long.retain(|_, connection| now - connection.last_end < LONG_MEMORY);
        if self.long.len() < MAX_GENERATION {
            self.long.extend(
                self.previous.drain().filter(|(_, connection)| connection.last_end - connection.opened >= LONG),
            );
        }
        self.previous.clear();
        mem::swap(&mut self.current, &mut self.previous);
        self.rotated = now;
    }
}
