//! The connections that were seen lately.

use std::mem;

use spoor_records::{Flow, tcp};

use super::{
    connection::{Connection, Key, LONG, LONG_MEMORY, TCP_IDLE},
    generation::{CAPACITY, Generation},
    sampling::whole_flags,
};
use crate::{
    clock::{Millis, millis},
    prefetch::PREFETCH_BATCH,
};

/// A smaller index stays in the cache anyway.
const WORTHWHILE_CONNECTIONS: usize = 20_000;

/// Three generations, so that forgetting costs nothing per record.
#[derive(Default)]
pub(super) struct Recent {
    pub current: Generation,
    pub previous: Generation,
    pub long: Generation,
    pub rotated: Millis,
}

impl Recent {
    /// Brings the places of these flows' connections into the processor's cache.
    pub fn prefetch_flows(&self, flows: &[Flow]) {
        if self.current.len() + self.previous.len() < WORTHWHILE_CONNECTIONS {
            return;
        }
        // A digest costs more than the wait that it would save.
        let mut keys = [None; PREFETCH_BATCH];
        for (flow, key) in flows.iter().zip(&mut keys) {
            *key = flow.src_ip.is_ipv4().then(|| Key::of(flow).0);
        }
        for generation in [&self.current, &self.previous, &self.long] {
            for key in keys.iter().flatten() {
                generation.prefetch(key);
            }
        }
    }

    pub fn connection(&mut self, key: Key, flow: &Flow, now: Millis) -> &mut Connection {
        if now.abs_diff(self.rotated) >= TCP_IDLE.unsigned_abs() || self.current.len() >= CAPACITY {
            self.rotate(now);
        }
        let may_be_a_slice =
            millis(flow.end()) - millis(flow.start) >= LONG || whole_flags(flow).is_none_or(|f| f & tcp::SYN == 0);
        self.current.entry(key, || {
            let long = || if may_be_a_slice { self.long.take(&key) } else { None };
            self.previous.take(&key).or_else(long).unwrap_or_default()
        })
    }

    fn rotate(&mut self, now: Millis) {
        self.long.retain(|connection| connection.is_long() && now - connection.last_end < LONG_MEMORY);
        let long = self.previous.drain().filter(|(_, connection)| connection.is_long());
        for (key, connection) in long.take(CAPACITY - self.long.len()) {
            *self.long.entry(key, Connection::default) = connection;
        }
        mem::swap(&mut self.current, &mut self.previous);
        self.rotated = now;
    }
}
