//! Hands each datagram to the state of its exporter.

use std::{collections::hash_map::Entry, net::IpAddr};

use foldhash::HashMap;
use spoor_records::{Flow, Time};

use super::{
    Arrival, DecoderOptions, ExporterHealth, Protocol, SavedDomain, Totals,
    budget::Budgets,
    exporter::{Exporter, Shared},
    wire::Scratch,
};

pub const MAX_EXPORTERS: usize = 4096;
/// An exporter that has been silent for this long is forgotten.
const IDLE_SECONDS: i64 = 24 * 3600;
/// When there is no room for newcomers, an address that has sent fewer datagrams than this is forgotten sooner.
const ESTABLISHED_DATAGRAMS: u64 = 10;
const CROWDED_IDLE_SECONDS: i64 = 60;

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
        let (site, address) = self.options.exporter_of(arrival);
        let Some(exporter) = admit(&mut self.exporters, &self.options, site, address) else {
            self.refused += 1;
            return;
        };
        let mut shared = Shared { options: &self.options, budgets: &mut self.budgets, flows };
        exporter.decode(protocol, datagram, arrival, &mut self.scratch, &mut shared);
    }

    /// Drops data whose template never came, and exporters that have gone. Call it every minute or so.
    pub fn expire(&mut self, now: Time) {
        let crowded = self.exporters.len() >= MAX_EXPORTERS;
        self.exporters.retain(|_, exporter| {
            let must_make_room = crowded && exporter.health.datagrams < ESTABLISHED_DATAGRAMS;
            let idle = if must_make_room { CROWDED_IDLE_SECONDS } else { IDLE_SECONDS };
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
        if let Some(exporter) = self.exporters.get_mut(&self.options.exporter_of(arrival)) {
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
            let mut shared = Shared { options: &self.options, budgets: &mut self.budgets, flows };
            exporter.restore(saved, now, &mut self.scratch, &mut shared);
        }
    }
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
        Entry::Vacant(entry) if has_room => {
            Some(entry.insert(Exporter::new(site, address, options.sampling_rate_of(address))))
        }
        Entry::Vacant(_) => None,
    }
}
