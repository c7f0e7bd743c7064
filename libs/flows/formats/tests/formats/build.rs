//! Makes datagrams and captures by hand, apart from the product's own encoder.

use std::net::IpAddr;

use spoor_formats::{
    datagrams::{Arrival, Decoder, DecoderOptions, ExporterHealth},
    files::{FileOptions, Files, ReadError, Report},
};
use spoor_records::{Flow, PeerName, Time};

/// When every message is exported and received, unless a test says otherwise.
pub const NOW: u32 = 1_704_067_200;
pub const A: u64 = 0x0a00_0001;
pub const B: u64 = 0xc000_0201;

pub fn at(seconds: i64) -> Time {
    Time(0).plus_seconds(i64::from(NOW) + seconds)
}

pub fn ip(address: u64) -> IpAddr {
    (address as u32).to_be_bytes().into()
}

pub fn shorts(values: &[u16]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

pub fn words(values: &[u32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

pub fn set(id: u16, body: &[u8]) -> Vec<u8> {
    [&shorts(&[id, body.len() as u16 + 4]), body].concat()
}

/// An element's id, length and value.
pub type Field = (u16, u16, u64);

fn specifiers(fields: &[Field]) -> Vec<u8> {
    fields.iter().flat_map(|(id, length, _)| shorts(&[*id, *length])).collect()
}

pub fn template(id: u16, fields: &[Field]) -> Vec<u8> {
    set(2, &[shorts(&[id, fields.len() as u16]), specifiers(fields)].concat())
}

pub fn v9_template(id: u16, fields: &[Field]) -> Vec<u8> {
    set(0, &template(id, fields)[4..])
}

/// The first field is the scope.
pub fn options_template(id: u16, fields: &[Field]) -> Vec<u8> {
    set(3, &[shorts(&[id, fields.len() as u16, 1]), specifiers(fields)].concat())
}

pub fn data(id: u16, fields: &[Field]) -> Vec<u8> {
    let value = |(_, length, value): &Field| u128::from(*value).to_be_bytes()[16 - usize::from(*length)..].to_vec();
    set(id, &fields.iter().flat_map(value).collect::<Vec<u8>>())
}

/// Both addresses, and then these fields.
pub fn record(more: &[Field]) -> Vec<Field> {
    [&[(8, 4, A), (12, 4, B)], more].concat()
}

/// A template, and one record of it.
pub fn described(id: u16, more: &[Field]) -> Vec<u8> {
    [template(id, &record(more)), data(id, &record(more))].concat()
}

pub fn ipfix_numbered(domain: u32, sequence: u32, sets: &[Vec<u8>]) -> Vec<u8> {
    let sets = sets.concat();
    [shorts(&[10, sets.len() as u16 + 16]), words(&[NOW, sequence, domain]), sets].concat()
}

pub fn ipfix(domain: u32, sets: &[Vec<u8>]) -> Vec<u8> {
    ipfix_numbered(domain, 0, sets)
}

pub fn v9(uptime: u32, sequence: u32, sets: &[Vec<u8>]) -> Vec<u8> {
    [shorts(&[9, 1]), words(&[uptime, NOW, sequence, 0]), sets.concat()].concat()
}

/// One record, from `first` to `last` on the uptime counter.
pub fn v5(uptime: u32, sequence: u32, first: u32, last: u32) -> Vec<u8> {
    let header = [shorts(&[5, 1]), words(&[uptime, NOW, 0, sequence, 0x4000 | 100])].concat();
    [header, words(&[A as u32, B as u32, 0, 0, 3, 300, first, last, 40_000 << 16 | 443, 0x02_0600, 0, 0])].concat()
}

/// An Ethernet frame with a VLAN tag and a TCP SYN, cut off before the TCP options.
pub fn sampled_frame() -> Vec<u8> {
    let ip = words(&[0x4500_003c, 0, 0x4006_0000, A as u32, B as u32]);
    [vec![0; 12], shorts(&[0x8100, 7, 0x0800]), ip, shorts(&[40_000, 443, 0, 0, 0, 0, 0xa002])].concat()
}

pub fn sflow(expanded: bool) -> Vec<u8> {
    let frame = sampled_frame();
    let header = [words(&[1, 82, 4, frame.len() as u32]), frame].concat();
    let fixed = if expanded { words(&[1, 0, 5, 512, 0, 0, 0, 5, 0, 6]) } else { words(&[1, 5, 512, 0, 0, 5, 6]) };
    let sample = [fixed, words(&[2, 1001, 4, 0, 1, header.len() as u32]), header].concat();
    [words(&[5, 1, 0xc000_0209, 0, 1, 0, 2, 2, 0, if expanded { 3 } else { 1 }, sample.len() as u32]), sample].concat()
}

/// The IPv4 packets that carry a datagram, in fragments of at most `size` bytes.
pub fn ip_packets(datagram: &[u8], size: usize) -> Vec<Vec<u8>> {
    let udp = [&shorts(&[5000, 2055, datagram.len() as u16 + 8, 0]), datagram].concat();
    let fragment = |(index, part): (usize, &[u8])| {
        let more = u16::from((index + 1) * size < udp.len()) << 13;
        let header = shorts(&[0x4500, part.len() as u16 + 20, 9, more | (index * size / 8) as u16, 0x4011, 0]);
        [header, words(&[0xc000_0209, 0xc000_020a]), part.to_vec()].concat()
    };
    udp.chunks(size).enumerate().map(fragment).collect()
}

pub fn pcap(packets: &[Vec<u8>]) -> Vec<u8> {
    let entry =
        |packet: &Vec<u8>| [words(&[NOW, 0, packet.len() as u32, packet.len() as u32]), packet.clone()].concat();
    [words(&[0xa1b2_c3d4, 0x2_0004, 0, 0, 65_535, 101]), packets.iter().flat_map(entry).collect()].concat()
}

/// With Linux's cooked headers, and times in nanoseconds.
pub fn pcapng(packets: &[Vec<u8>]) -> Vec<u8> {
    let block = |kind: u32, mut body: Vec<u8>| {
        body.resize(body.len().next_multiple_of(4), 0);
        let length = body.len() as u32 + 12;
        [words(&[kind, length]), body, words(&[length])].concat()
    };
    let nanos = u64::from(NOW) * 1_000_000_000;
    let entry = |packet: &Vec<u8>| {
        let length = packet.len() as u32 + 16;
        block(
            6,
            [words(&[0, (nanos >> 32) as u32, nanos as u32, length, length, 0, 0, 0, 0x0800]), packet.clone()].concat(),
        )
    };
    let section = block(0x0a0d_0d0a, words(&[0x1a2b_3c4d, 0x1_0000, u32::MAX, u32::MAX]));
    [section, block(1, words(&[113 << 16, 65_535, 0x9_0001, 9 << 24, 0])), packets.iter().flat_map(entry).collect()]
        .concat()
}

/// A decoder, and the time at which it receives.
pub struct Collector(pub Decoder, pub Time);

impl Collector {
    pub fn new() -> Self {
        Self::with(DecoderOptions::default())
    }

    pub fn with(options: DecoderOptions) -> Self {
        Self(Decoder::new(options), at(0))
    }

    pub fn from(&mut self, from: &str, datagram: &[u8]) -> Vec<Flow> {
        let mut flows = Vec::new();
        self.0.decode(datagram, Arrival { from: from.parse().unwrap(), time: self.1, site: None }, &mut flows);
        flows
    }

    pub fn take(&mut self, datagram: &[u8]) -> Vec<Flow> {
        self.from("192.0.2.9:5000", datagram)
    }

    /// The flow of one IPFIX record with these fields.
    pub fn one(&mut self, more: &[Field]) -> Flow {
        self.take(&ipfix(0, &[described(300, more)]))[0]
    }

    pub fn health(&self) -> ExporterHealth {
        self.0.health().remove(0)
    }
}

#[derive(Debug)]
pub struct Read {
    pub flows: Vec<Flow>,
    pub names: Vec<PeerName>,
    pub report: Report,
}

pub fn read_with(content: impl AsRef<[u8]>, options: FileOptions) -> Result<Read, String> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("input");
    std::fs::write(&path, content).unwrap();
    let mut all = spoor_formats::Records::default();
    let report = Files::find(&[path], options).unwrap().read(|records| {
        all.append(records);
        Ok::<_, ReadError>(())
    });
    report.map(|report| Read { flows: all.flows, names: all.names, report }).map_err(|error| error.to_string())
}

pub fn read(content: impl AsRef<[u8]>) -> Result<Read, String> {
    read_with(content, FileOptions::default())
}

/// The flows of a file that is read without a warning.
#[track_caller]
pub fn flows(content: impl AsRef<[u8]>) -> Vec<Flow> {
    let read = read(content).unwrap();
    assert_eq!(read.report.warnings, [""; 0]);
    read.flows
}
