//! Generated flows, and the forms in which routers export them.

use std::net::IpAddr;

use spoor_ingest::live::now;
use spoor_records::{Count, Flow, Orientation, Time};

/// 200 a second from 2,400 hosts, with sizes and durations spread over several orders of magnitude.
pub fn flows(count: usize) -> impl Iterator<Item = Flow> {
    let mut random = fastrand::Rng::with_seed(crate::traffic::seed());
    (0..count as i64).map(move |index| {
        let mut spread = |bits: u32| random.u64(..1 << bits) >> random.u32(..bits);
        let (duration, sent, received) = (spread(27), 40 + spread(20), spread(24));
        let (proto, port) = [(6, 443), (6, 443), (17, 53), (6, 445), (6, 80), (17, 123)][random.usize(..6)];
        Flow {
            start: Time(1_704_067_200_000_000 + index * 5000 + random.i64(0..5000)),
            duration_micros: Count::new(duration),
            proto,
            src_ip: (0x0a00_0000 + random.u32(..2400)).to_be_bytes().into(),
            src_port: Some(random.u16(32_768..)),
            dst_ip: random.u32(0x0100_0000..0xdf00_0000).to_be_bytes().into(),
            dst_port: Some(port),
            src_bytes: Count::new(sent),
            dst_bytes: Count::new(received),
            src_packets: Count::new(sent.div_ceil(900)),
            dst_packets: Count::new(received.div_ceil(1200)),
            orientation: Orientation::SourceIsClient,
            ..Flow::EMPTY
        }
    })
}

fn bits(address: IpAddr) -> u32 {
    if let IpAddr::V4(v4) = address { v4.to_bits() } else { 0 }
}

/// Seven samples in a datagram, each with the first 128 bytes of a packet of a flow.
pub fn sflow(count: usize) -> Vec<Vec<u8>> {
    let sample = |flow: &Flow| {
        let ports = u32::from(flow.src_port.unwrap()) << 16 | u32::from(flow.dst_port.unwrap());
        let ip =
            [0x4500_05dc, 0, 0x4000_0000 | u32::from(flow.proto) << 16, bits(flow.src_ip), bits(flow.dst_ip), ports];
        let mut header = [&[2; 12][..], &[8, 0], ip.map(u32::to_be_bytes).as_flattened()].concat();
        header.resize(128, 0x50);
        let framing = [1, 184, 0, 3, 1000, 0, 0, 3, 7, 1, 1, 144, 1, 1518, 4, 128];
        framing.into_iter().flat_map(u32::to_be_bytes).chain(header)
    };
    let datagram = |(flows, number): (&[Flow], u32)| {
        let header = [5, 1, 0xc000_0201, 0, number, UPTIME as u32, flows.len() as u32];
        header.into_iter().flat_map(u32::to_be_bytes).chain(flows.iter().flat_map(sample)).collect()
    };
    Vec::from_iter(flows(count)).chunks(7).zip(1..).map(datagram).collect()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Export {
    Netflow5,
    Netflow9,
    Ipfix,
}

const UPTIME: u64 = 1_000_000;

impl Export {
    pub const ALL: [Self; 3] = [Self::Netflow5, Self::Netflow9, Self::Ipfix];

    pub fn name(self) -> &'static str {
        ["NetFlow v5", "NetFlow v9", "IPFIX"][self as usize]
    }

    /// Element ids and lengths: version 5's record, and for the others the same with a sampler and a direction.
    fn fields(self) -> Vec<(u16, u16)> {
        let times = if self == Self::Ipfix { [(152, 8), (153, 8)] } else { [(22, 4), (21, 4)] };
        let before = [(8, 4), (12, 4), (15, 4), (10, 2), (14, 2), (2, 4), (1, 4)];
        let after =
            [(7, 2), (11, 2), (89, 1), (6, 1), (4, 1), (5, 1), (16, 2), (17, 2), (9, 1), (13, 1), (48, 1), (61, 1)];
        [&before[..], &times, &after].concat()
    }

    pub fn flows_in_datagram(self) -> usize {
        if self == Self::Ipfix { 25 } else { 30 }
    }

    /// Full datagrams. Every thousandth repeats the template.
    pub fn datagrams(self, count: usize) -> Vec<Vec<u8>> {
        let (fields, exported) = (self.fields(), now().0 as u64 / 1_000_000);
        let put = |bytes: &mut Vec<u8>, length: usize, values: &[u64]| {
            values.iter().for_each(|value| bytes.extend(&value.to_be_bytes()[8 - length..]))
        };
        let flows: Vec<Flow> = flows(count).collect();
        let datagram = |(chunk, number): (&[Flow], u64)| {
            let (mut sets, mut records, size) = (Vec::new(), Vec::new(), chunk.len() as u64);
            for (flow, (id, length)) in chunk.iter().flat_map(|flow| fields.iter().map(move |field| (flow, field))) {
                let millis = flow.duration_micros.get().unwrap() / 1000;
                let value = match id {
                    8 => bits(flow.src_ip).into(),
                    12 => bits(flow.dst_ip).into(),
                    1 => flow.src_bytes.get().unwrap(),
                    2 => flow.src_packets.get().unwrap(),
                    7 => flow.src_port.unwrap().into(),
                    11 => flow.dst_port.unwrap().into(),
                    4 => flow.proto.into(),
                    6 => 0x1b,
                    22 => UPTIME - millis,
                    21 => UPTIME,
                    152 => exported * 1000 - millis,
                    153 => exported * 1000,
                    _ => 0,
                };
                put(&mut records, usize::from(*length), &[value]);
            }
            if self != Self::Netflow5 {
                if number % 1000 == 0 {
                    put(
                        &mut sets,
                        2,
                        &[
                            if self == Self::Ipfix { 2 } else { 0 },
                            8 + 4 * fields.len() as u64,
                            256,
                            fields.len() as u64,
                        ],
                    );
                    fields.iter().for_each(|(id, length)| put(&mut sets, 2, &[(*id).into(), (*length).into()]));
                }
                put(&mut sets, 2, &[256, 4 + records.len() as u64]);
            }
            let mut header = Vec::new();
            match self {
                Self::Netflow5 => put(&mut header, 4, &[5 << 16 | size, UPTIME, exported, 0, number * size, 0]),
                Self::Netflow9 => put(&mut header, 4, &[9 << 16 | size, UPTIME, exported, number, 0]),
                Self::Ipfix => put(
                    &mut header,
                    4,
                    &[10 << 16 | (16 + sets.len() + records.len()) as u64, exported, number * size, 0],
                ),
            }
            [header, sets, records].concat()
        };
        flows.chunks(self.flows_in_datagram()).zip(0..).map(datagram).collect()
    }
}
