//! NetFlow v5 and v9, IPFIX and sFlow v5.
//!
//! A [`Decoder`] holds what each exporter has said about its records, and how healthy it is.

mod budget;
mod clock;
mod domain;
mod encode;
mod exporter;
mod firewall;
mod framing;
mod health;
mod layout;
mod netflow5;
pub(crate) mod packet;
mod record;
mod saved;
mod sequence;
mod sets;
mod sflow;
mod template;
mod wire;

use std::{
    collections::hash_map::Entry,
    net::{IpAddr, SocketAddr},
};

use foldhash::HashMap;
use ipnet::IpNet;
use spoor_records::{Flow, Time};

use self::{budget::Budgets, exporter::Exporter, wire::Scratch};
pub use self::{
    clock::Skew,
    encode::IpfixEncoder,
    framing::{Protocol, datagram_length},
    health::{ExporterHealth, Totals},
    saved::SavedDomain,
};

pub const MAX_EXPORTERS: usize = 4096;
/// An exporter that has been silent for this long is forgotten.
const IDLE_SECONDS: i64 = 24 * 3600;

#[derive(Clone, Debug, Default)]
pub struct DecoderOptions {
    /// Gives records as they were sent: no inside address for NAT, and no joining of firewall events.
    pub as_sent: bool,
    /// Moves each exporter's times onto the receiver's clock. Off for files and replays.
    pub correct_clocks: bool,
    /// For flows whose exporter states no rate. The most specific range wins.
    pub sampling_rates: Vec<(IpNet, u32)>,
    /// The site of each exporter. The most specific range wins.
    pub sites: Vec<(IpNet, u16)>,
}

/// Where and when a datagram was received.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrival {
    pub from: SocketAddr,
    pub time: Time,
    /// Set when the route says which site the datagram is from, as a forwarder does.
    pub site: Option<u16>,
}

/// Decodes the datagrams of one tenant.
#[derive(Default)]
pub struct Decoder {
    options: DecoderOptions,
    exporters: HashMap<(u16, IpAddr), Exporter>,
    budgets: Budgets,
    scratch: Scratch,
    unrecognised: u64,
    refused: u64,
}

impl Decoder {
    pub fn new(options: DecoderOptions) -> Self {
        Self { options, ..Self::default() }
    }

    /// Adds the datagram's flows to `flows`, with any that were waiting for a template in it. Faults are counted.
    pub fn decode(&mut self, datagram: &[u8], arrival: Arrival, flows: &mut Vec<Flow>) {
        let Some(protocol) = Protocol::of(datagram) else {
            self.unrecognised += 1;
            return;
        };
        let address = arrival.from.ip().to_canonical();
        let site = arrival.site.or_else(|| self.options.site_of(address)).unwrap_or(0);
        let Some(exporter) = admit(&mut self.exporters, &self.options, site, address) else {
            self.refused += 1;
            return;
        };
        let mut shared = exporter::Shared { options: &self.options, budgets: &mut self.budgets, flows };
        exporter.decode(protocol, datagram, arrival, &mut self.scratch, &mut shared);
    }

    /// Drops data whose template never came, and exporters that have gone. Call it every minute or so.
    pub fn expire(&mut self, now: Time) {
        let crowded = self.exporters.len() >= MAX_EXPORTERS;
        self.exporters.retain(|_, exporter| {
            // When there is no room for newcomers, addresses that have yielded little give theirs up.
            let idle = if crowded && exporter.health.datagrams < 10 { 60 } else { IDLE_SECONDS };
            let gone = exporter.last_active().plus_seconds(idle) < now;
            exporter.expire(now, gone, &mut self.budgets);
            !gone
        });
    }

    /// Every exporter that has been heard from, in order of site and address.
    pub fn health(&self) -> Vec<ExporterHealth> {
        let heard = self.exporters.values().filter(|exporter| exporter.health.datagrams > 0);
        let mut health: Vec<_> = heard.map(Exporter::report).collect();
        health.sort_by_key(|exporter| (exporter.site, exporter.address));
        health
    }

    pub fn totals(&self) -> Totals {
        let own = Totals { unrecognised: self.unrecognised, refused: self.refused, ..Totals::default() };
        self.exporters.values().fold(own, |totals, exporter| totals.plus(&exporter.health))
    }

    /// Charges the exporter for flows that were decoded and then found no room.
    pub fn count_queue_drops(&mut self, arrival: Arrival, flows: u64) {
        let address = arrival.from.ip().to_canonical();
        let site = arrival.site.or_else(|| self.options.site_of(address)).unwrap_or(0);
        if let Some(exporter) = self.exporters.get_mut(&(site, address)) {
            exporter.health.queue_drops += flows;
        }
    }

    /// The domains whose templates or options have changed since the last call, or all of them.
    pub fn save(&mut self, all: bool) -> Vec<SavedDomain> {
        self.exporters.values_mut().flat_map(|exporter| exporter.save(all)).collect()
    }

    /// Takes in what an earlier run or another replica saved, and decodes data that was waiting for it.
    pub fn restore(&mut self, saved: &SavedDomain, now: Time, flows: &mut Vec<Flow>) {
        if let Some(exporter) = admit(&mut self.exporters, &self.options, saved.site, saved.address) {
            let mut shared = exporter::Shared { options: &self.options, budgets: &mut self.budgets, flows };
            exporter.restore(saved, now, &mut self.scratch, &mut shared);
        }
    }
}

impl DecoderOptions {
    pub fn site_of(&self, address: IpAddr) -> Option<u16> {
        most_specific(&self.sites, address)
    }
}

fn most_specific<T: Copy>(ranges: &[(IpNet, T)], address: IpAddr) -> Option<T> {
    let containing = ranges.iter().filter(|(range, _)| range.contains(&address));
    containing.max_by_key(|(range, _)| range.prefix_len()).map(|(_, value)| *value)
}

fn admit<'a>(
    exporters: &'a mut HashMap<(u16, IpAddr), Exporter>,
    options: &DecoderOptions,
    site: u16,
    address: IpAddr,
) -> Option<&'a mut Exporter> {
    let has_room = exporters.len() < MAX_EXPORTERS;
    match exporters.entry((site, address)) {
        Entry::Occupied(entry) => Some(entry.into_mut()),
        Entry::Vacant(entry) => has_room
            .then(|| entry.insert(Exporter::new(site, address, most_specific(&options.sampling_rates, address)))),
    }
}

/// Exporters write zero for a rate that they do not know.
#[inline]
pub(crate) fn sampling_rate(value: u64) -> Option<u32> {
    u32::try_from(value).ok().filter(|rate| *rate > 0)
}

/// Names an observation point, the same way in every replica and after every restart. Never zero, and always even, so
/// that the low bit is free for the direction.
pub(crate) fn sensor_id(address: IpAddr, domain: u32) -> u32 {
    let mut checksum = flate2::Crc::new();
    match address {
        IpAddr::V4(address) => checksum.update(&address.octets()),
        IpAddr::V6(address) => checksum.update(&address.octets()),
    }
    checksum.update(&domain.to_be_bytes());
    (checksum.sum() << 1).max(2)
}
