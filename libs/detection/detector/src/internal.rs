//! Which addresses are the tenant's own: those in the ranges that the user named, or else the private ones and those
//! that logs have marked as local.

use std::net::{IpAddr, Ipv6Addr};

use foldhash::HashMap;
use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use spoor_records::{Flow, is_private};

use crate::clock::{Clock, STEPS_PER_DAY};

/// Past this, the flows of further addresses count as having no internal end.
const MAX_MARKED: usize = 1 << 17;

/// A mark is remembered, since the same host also appears in records that cannot carry one.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct InternalAddresses {
    /// IPv4 addresses and IPv6 subnets, each with the tenant's age in days when it was last marked.
    marked: HashMap<IpAddr, u32>,
    today: u32,
}

/// An IPv6 host takes ever new addresses from its link's /64.
fn key(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(_) => address,
        IpAddr::V6(v6) => Ipv6Addr::from_bits(v6.to_bits() >> 64 << 64).into(),
    }
}

impl InternalAddresses {
    #[inline]
    pub fn contains(&self, address: &IpAddr, named: &[IpNet]) -> bool {
        if named.is_empty() {
            is_private(*address) || (!self.marked.is_empty() && self.marked.contains_key(&key(*address)))
        } else {
            named.iter().any(|range| range.contains(address))
        }
    }

    #[inline]
    pub fn learn_from(&mut self, flow: &Flow) {
        if flow.src_local {
            self.mark(flow.src_ip, MAX_MARKED);
        }
        if flow.dst_local {
            // A scan of an empty range must leave room for the hosts that speak.
            let has_answered = flow.dst_packets.get().or(flow.dst_bytes.get()).is_some_and(|count| count > 0);
            self.mark(flow.dst_ip, if has_answered { MAX_MARKED } else { MAX_MARKED / 2 });
        }
    }

    fn mark(&mut self, address: IpAddr, limit: usize) {
        if self.marked.len() < limit || self.marked.contains_key(&key(address)) {
            self.marked.insert(key(address), self.today);
        }
    }

    pub fn forget_old(&mut self, clock: &Clock, memory_days: u32) {
        let today = clock.observed_steps / STEPS_PER_DAY as u32;
        if today != self.today {
            self.today = today;
            self.marked.retain(|_, marked| today.saturating_sub(*marked) <= memory_days);
        }
    }
}
