//! How connections become records: in which form, with which fields, and with which faults.

use std::net::Ipv4Addr;

use spoor_records::{Count, Flow, Orientation, Time, proto, tcp};

use crate::{
    connection::{Connection, Outcome},
    dice::Dice,
    enterprise::Enterprise,
    seconds::HOUR,
    world::Span,
};

/// The form of the records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Export {
    /// One record for both directions, with flags and packets, as Zeek writes.
    Log,
    /// One record for each direction, cut at an active timeout.
    NetFlow,
    /// One record for both directions, with whole seconds and payload bytes only.
    Sparse,
    /// Bytes of one direction only, and no duration.
    Fragments,
}

pub(crate) struct Sensor {
    export: Export,
    active_timeout: f64,
    sampling_rate: u32,
    /// The share of connections that a second sensor reports too.
    overlap: f64,
    outages: Vec<Span>,
}

/// A record in a third of the space of a [`Flow`].
#[derive(Clone, Copy)]
pub(crate) struct Record {
    pub connection: Connection,
    part: Part,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Both,
    Forward,
    Backward,
}

impl Sensor {
    pub fn perfect(export: Export) -> Self {
        Self { export, active_timeout: 1800.0, sampling_rate: 1, overlap: 0.0, outages: Vec::new() }
    }

    pub fn random(dice: &mut Dice, plan: &Enterprise) -> Self {
        let export = match (plan.core_only, plan.is_tiny()) {
            (true, _) => dice.pick(&[Export::Fragments, Export::Fragments, Export::Log]),
            (_, true) => dice.pick(&[Export::Log, Export::Log, Export::Log, Export::NetFlow, Export::Sparse]),
            _ => dice.pick(&[Export::Log, Export::NetFlow, Export::Sparse]),
        };
        let outages = (0..if plan.is_tiny() { 0 } else { dice.below(3) }).map(|_| {
            let from = dice.between(0.0, plan.seconds);
            (from, from + dice.scale(0.2, if plan.core_only { 70.0 } else { 5.0 }) * HOUR)
        });
        Self {
            export,
            outages: outages.collect(),
            active_timeout: dice.pick(&[120.0, 300.0, 1800.0]),
            sampling_rate: if export == Export::NetFlow && !plan.is_tiny() && dice.chance(0.2) {
                dice.count(2, 32) as u32
            } else {
                1
            },
            overlap: dice.sometimes(0.15, 0.02, 0.3),
        }
    }

    /// The records of these connections, in the order in which they end.
    pub fn observe(&self, connections: Vec<Connection>, dice: &mut Dice) -> Vec<Record> {
        let mut records = Vec::with_capacity(connections.len());
        for connection in connections {
            let seen = 1.0 - (1.0 - 1.0 / f64::from(self.sampling_rate)).powi(packets(&connection).0.min(1000) as i32);
            let down = self.outages.iter().any(|outage| (outage.0..outage.1).contains(&connection.end()));
            if down && connection.hostile.is_none() || self.sampling_rate > 1 && !dice.chance(seen) {
                continue;
            }
            self.cut(connection, dice, &mut records);
            if self.overlap > 0.0 && dice.chance(self.overlap) {
                self.cut(connection.at(connection.start + 0.2), dice, &mut records);
            }
        }
        // Positive floats sort as their bits do.
        records.sort_by_cached_key(|record| record.connection.end().to_bits());
        records
    }

    fn cut(&self, connection: Connection, dice: &mut Dice, records: &mut Vec<Record>) {
        match self.export {
            Export::Log => records.push(Record { connection, part: Part::Both }),
            Export::Sparse => {
                let connection = connection.at(connection.start.floor()).lasting(f64::from(connection.seconds).round());
                records.push(Record { connection, part: Part::Both });
            }
            Export::Fragments => {
                let part = if connection.outcome == Outcome::Answered && dice.chance(0.45) {
                    Part::Backward
                } else {
                    Part::Forward
                };
                records.push(Record { connection: connection.at(connection.start.floor()).lasting(0.0), part });
            }
            Export::NetFlow => {
                let slices = (f64::from(connection.seconds) / self.active_timeout).ceil().max(1.0);
                let length = f64::from(connection.seconds) / slices;
                let slice = connection
                    .bytes(f64::from(connection.sent) / slices, f64::from(connection.received) / slices)
                    .lasting(length);
                for index in 0..slices as usize {
                    let outcome = if index == 0 { connection.outcome } else { Outcome::MidStream };
                    let forward = Connection { outcome, ..slice.at(connection.start + index as f64 * length) };
                    records.push(Record { connection: forward, part: Part::Forward });
                    if connection.outcome != Outcome::Silent {
                        records.push(Record {
                            connection: Connection { hostile: None, ..forward.at(forward.start + 0.004) },
                            part: Part::Backward,
                        });
                    }
                }
            }
        }
    }

    pub fn flow(&self, record: &Record, epoch: Time) -> Flow {
        let connection = &record.connection;
        let (packets_out, packets_back) = packets(connection);
        let header = if connection.proto == proto::TCP {
            if connection.outcome == Outcome::Silent { 52 } else { 40 }
        } else {
            28
        };
        let whole = matches!(self.export, Export::Log | Export::NetFlow);
        let sampled = |count: u64| Count::new(count.div_ceil(u64::from(self.sampling_rate)));
        let side = |payload: f32, packets: u64| match whole {
            true => (sampled(payload as u64 + header * packets), sampled(packets)),
            false => (Count::new(payload as u64), Count::UNKNOWN),
        };
        let (out, back, unknown) = (
            side(connection.sent, packets_out),
            side(connection.received, packets_back),
            (Count::UNKNOWN, Count::UNKNOWN),
        );
        let has_ports = connection.proto != proto::ICMP;
        let end = |address: u32, port: u16| (Ipv4Addr::from_bits(address).into(), has_ports.then_some(port));
        let (client, server) =
            (end(connection.client, connection.client_port), end(connection.server, connection.port));
        let reversed = record.part == Part::Backward && self.export == Export::NetFlow;
        let (source, target) = if reversed { (server, client) } else { (client, server) };
        let (from_source, from_target, orientation) = match record.part {
            Part::Both => (out, back, Orientation::SourceIsClient),
            Part::Forward => (out, unknown, Orientation::OneWay),
            Part::Backward if reversed => (back, unknown, Orientation::OneWay),
            Part::Backward => (unknown, back, Orientation::SourceIsClient),
        };
        let flags = match connection.outcome {
            Outcome::Answered => tcp::SYN | tcp::ACK | tcp::PSH | tcp::FIN,
            Outcome::MidStream => tcp::ACK | tcp::PSH,
            Outcome::Refused if reversed => tcp::RST | tcp::ACK,
            Outcome::Silent | Outcome::Refused => tcp::SYN,
        };
        let start = Time::from_seconds(connection.start);
        let duration = Time::from_seconds(connection.end()).0 - start.0;
        Flow {
            start: Time(epoch.0 + start.0),
            duration_micros: if self.export == Export::Fragments {
                Count::UNKNOWN
            } else {
                Count::new(duration as u64)
            },
            proto: connection.proto,
            src_ip: source.0,
            src_port: source.1,
            dst_ip: target.0,
            dst_port: target.1,
            src_bytes: from_source.0,
            src_packets: from_source.1,
            dst_bytes: from_target.0,
            dst_packets: from_target.1,
            sampling_rate: (self.sampling_rate > 1).then_some(self.sampling_rate),
            tcp_flags: (whole && connection.proto == proto::TCP).then_some(flags),
            orientation,
            ..Flow::EMPTY
        }
    }
}

/// Packets from the client and from the server: the payload, its acknowledgements and the handshake.
fn packets(connection: &Connection) -> (u64, u64) {
    let (out, back) = ((connection.sent / 1400.0).ceil() as u64, (connection.received / 1400.0).ceil() as u64);
    match (connection.outcome, connection.proto) {
        (Outcome::Silent, proto::TCP) => (1 + connection.seconds as u64 / 2, 0),
        (Outcome::Silent, _) => (out.max(1), 0),
        (Outcome::Refused, _) => (1, u64::from(connection.proto == proto::TCP)),
        (Outcome::Answered, proto::TCP) => (4 + out + back / 3, 3 + back + out / 3),
        _ => (out.max(1), back.max(1)),
    }
}
