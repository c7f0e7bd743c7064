//! The messages and sets of NetFlow v9 (RFC 3954) and IPFIX (RFC 7011).

use foldhash::HashMap;
use spoor_records::{Flow, Time};

use super::{
    Protocol,
    clock::Uptime,
    domain::{Domain, Ledger, WaitingSet},
    firewall::Connections,
    layout::{Layout, Role},
    record::{self, Context, Timing},
    template::{self, Template},
    wire::{Cursor, Record, Scratch},
};

pub struct Header<'a> {
    pub exported: Time,
    pub uptime_millis: Option<u32>,
    pub sequence: u32,
    pub domain: u32,
    pub sets: &'a [u8],
    /// False if the datagram is shorter than the header says.
    pub whole: bool,
}

impl<'a> Header<'a> {
    /// Version 9's count of records is skipped: exporters disagree on what it counts.
    pub fn parse(protocol: Protocol, datagram: &'a [u8]) -> Option<Self> {
        let mut cursor = Cursor(datagram.get(2..)?);
        let length = usize::from(cursor.u16()?);
        let uptime_millis = if protocol == Protocol::Netflow9 { Some(cursor.u32()?) } else { None };
        let exported = Time(0).plus_seconds(cursor.u32()?.into());
        let (sequence, domain) = (cursor.u32()?, cursor.u32()?);
        let declared = if protocol == Protocol::Ipfix { datagram.get(16..length) } else { Some(cursor.0) };
        Some(Self {
            exported,
            uptime_millis,
            sequence,
            domain,
            sets: declared.unwrap_or(cursor.0),
            whole: declared.is_some(),
        })
    }
}

/// What an exporter has said in any domain, for domains that say nothing themselves.
#[derive(Default)]
pub struct ExporterWide {
    pub samplers: HashMap<u64, u32>,
    pub rate: Option<u32>,
    pub configured_rate: Option<u32>,
    pub connections: Connections,
}

/// Decodes sets within one domain.
pub struct SetDecoder<'a> {
    pub protocol: Protocol,
    pub domain: &'a mut Domain,
    pub exporter: &'a mut ExporterWide,
    pub ledger: Ledger<'a>,
    pub scratch: &'a mut Scratch,
    pub flows: &'a mut Vec<Flow>,
    pub received: Time,
    pub replayed: bool,
    pub as_sent: bool,
    pub malformed: bool,
}

impl SetDecoder<'_> {
    /// Returns the number of data records, if every set had its template.
    pub fn message(&mut self, sets: &[u8], port: u16, timing: Timing) -> Option<u32> {
        let (mut rest, mut records) = (Cursor(sets), Some(0));
        let mut changed = Vec::new();
        while let Some((id, length)) = rest.u16().zip(rest.u16()) {
            let Some(length) = usize::from(length).checked_sub(4) else {
                // Some exporters fill the datagram with zeros.
                self.malformed |= id != 0 || length != 0;
                break;
            };
            let body = rest.bytes(length).unwrap_or_else(|| {
                self.malformed = true;
                std::mem::take(&mut rest.0)
            });
            match (self.protocol, id) {
                (Protocol::Netflow9, 0 | 1) | (Protocol::Ipfix, 2 | 3) => {
                    self.templates(body, id & 1 == 1, port, &mut changed)
                }
                (_, ..256) => self.malformed = true,
                _ => {
                    let count = self.data(id, body, port, timing);
                    if count.is_none() {
                        let set = WaitingSet { port, received: self.received, timing, body: body.to_vec() };
                        self.domain.hold(id, set, &mut self.ledger);
                    }
                    records = records.zip(count).map(|(sum, count)| sum + count);
                }
            }
        }
        self.retry(changed);
        records
    }

    fn templates(&mut self, body: &[u8], options: bool, port: u16, changed: &mut Vec<u16>) {
        let mut rest = Cursor(body);
        // What is too short for a record, or all zeros, is padding.
        while rest.0.len() >= 4 && rest.0.iter().take(4).any(|byte| *byte != 0) {
            match template::parse(self.protocol, options, &mut rest) {
                Some(Some((id, definition))) => {
                    self.ledger.health.other_records += 1;
                    if self.domain.define(self.protocol, id, port, self.received, definition, &mut self.ledger) {
                        changed.push(id);
                    }
                }
                Some(None) => {}
                None => {
                    self.malformed = true;
                    return;
                }
            }
        }
    }

    /// Decodes the sets that were waiting for these templates: options first, since flows may need what they say.
    pub fn retry(&mut self, mut ids: Vec<u16>) {
        let templates = &self.domain.templates.0;
        ids.sort_by_key(|id| {
            (templates.get(id).is_none_or(|known| known.iter().any(|one| one.template.holds_flows())), *id)
        });
        ids.dedup();
        for id in ids {
            let Some(mut sets) = self.domain.waiting.remove(&id) else { continue };
            sets.retain(|set| {
                let decoded = self.data(id, &set.body, set.port, set.timing).is_some();
                if decoded {
                    self.ledger.release_waiting(set);
                }
                !decoded
            });
            if !sets.is_empty() {
                self.domain.waiting.insert(id, sets);
            }
        }
    }

    /// Returns the number of records, or `None` if the template is not known.
    fn data(&mut self, id: u16, body: &[u8], port: u16, mut timing: Timing) -> Option<u32> {
        let Domain { templates, samplers, rate, boot, sensor, .. } = &*self.domain;
        let template = templates.find(id, port)?;
        self.scratch.load(body);
        if !template.holds_flows() {
            let mut stated = Vec::new();
            let (count, whole) = each_record(template, body, self.scratch, |record, layout| {
                let sampler = record.number(layout.slot(Role::Sampler));
                stated.push((sampler, record::stated_rate(record, layout), record::boot_time(record, layout)));
            });
            for (sampler, rate, boot) in stated {
                self.note_options(sampler, rate, boot);
            }
            self.ledger.health.other_records += u64::from(count);
            self.malformed |= !whole;
            return Some(count);
        }

        timing.uptime = timing.uptime.or_else(|| boot.map(|boot| Uptime::since_boot(boot, timing.exported)));
        let ExporterWide { samplers: all_samplers, connections, .. } = self.exporter;
        let mut context = Context {
            timing,
            samplers: if samplers.is_empty() { all_samplers } else { samplers },
            fallback_rate: rate.or(self.exporter.rate).or(self.exporter.configured_rate),
            last_sampler: None,
            sensor: if self.replayed { 0 } else { *sensor },
            site: self.ledger.health.site,
            replayed: self.replayed,
            as_sent: self.as_sent,
        };
        let (layout, scratch, flows) = (&template.layout, &*self.scratch, &mut *self.flows);
        let before = flows.len();
        let fixed = (0..body.len() / template.least_length).map(|index| scratch.record(index * template.least_length));
        let count = match [layout.slot(Role::Src).length, layout.slot(Role::Dst).length] {
            [4, 4] if template.steps.is_empty() && !layout.unusual => {
                flows.extend(fixed.map(|record| context.ordinary_flow::<true>(record, layout)));
                (flows.len() - before) as u32
            }
            _ => {
                let Ledger { budgets, held, .. } = &mut self.ledger;
                let (count, whole) = each_record(template, body, scratch, |record, layout| {
                    let number = |role| record.number(layout.slot(role));
                    let Some(flow) = context.flow(record, layout) else { return };
                    if layout.security_events
                        && !self.as_sent
                        && let Some(id) = number(Role::Connection)
                        && let Some(event) = number(Role::FirewallEvent)
                    {
                        let (budget, held) = (&mut budgets.connections, &mut held.connections);
                        flows.extend(connections.join(id, event, flow, self.received, budget, held));
                    } else {
                        flows.push(flow);
                    }
                });
                self.malformed |= !whole;
                count
            }
        };
        self.ledger.health.other_records += u64::from(count) - (flows.len() - before) as u64;
        self.ledger.health.estimated_times += context.timing.estimated;
        self.ledger.health.clamped_times += context.timing.clamped;
        Some(count)
    }

    pub fn note_options(&mut self, sampler: Option<u64>, rate: Option<u32>, boot: Option<Time>) {
        if let Some(rate) = rate {
            self.domain.note_rate(sampler, rate, &mut self.ledger);
            self.exporter.rate = Some(rate);
            // The domain's entry has been paid for, with room for this copy.
            if let Some(id) = sampler
                && self.domain.samplers.contains_key(&id)
            {
                self.exporter.samplers.insert(id, rate);
            }
        }
        if let Some(boot) = boot {
            let earlier = self.domain.boot.replace(boot);
            let has_moved = earlier.is_none_or(|earlier| earlier.0.abs_diff(boot.0) > 1_000_000);
            self.domain.unsaved |= has_moved;
        }
    }
}

/// Returns the number of records, and whether the last was whole. What is too short for a record is padding.
fn each_record(
    template: &Template,
    body: &[u8],
    scratch: &Scratch,
    mut visit: impl FnMut(Record, &Layout),
) -> (u32, bool) {
    let mut layout = template.layout.clone();
    let (mut start, mut count) = (0, 0);
    while body.len() - start >= template.least_length {
        let length = if template.steps.is_empty() {
            Some(template.least_length)
        } else {
            template.locate(&body[start..], &mut layout)
        };
        let Some(length) = length else { return (count, false) };
        visit(scratch.record(start), &layout);
        (start, count) = (start + length, count + 1);
    }
    (count, true)
}
