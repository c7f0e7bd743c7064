//! NetFlow v5: a fixed header, and fixed IPv4 records.

use spoor_records::{Count, Flow, Time};

use super::{clock::Uptime, record::Timing, sampling_rate, wire::Cursor};

pub const HEADER_BYTES: usize = 24;
pub const RECORD_BYTES: usize = 48;

pub struct Message<'a> {
    pub count: u32,
    pub uptime: Uptime,
    pub sequence: u32,
    pub engine: u32,
    pub sampling_rate: Option<u32>,
    records: &'a [[u8; RECORD_BYTES]],
}

impl<'a> Message<'a> {
    pub fn parse(datagram: &'a [u8]) -> Option<Self> {
        let mut header = Cursor(datagram.get(2..)?);
        let (count, millis) = (header.u16()?, header.u32()?);
        let (seconds, nanos) = (header.u32()?, header.u32()?);
        let time = Time(i64::from(seconds) * 1_000_000 + i64::from(nanos / 1000));
        let (sequence, engine) = (header.u32()?, header.u16()?.into());
        // The top two bits say how packets were chosen.
        let sampling_rate = sampling_rate(u64::from(header.u16()? & 0x3fff));
        let records = header.0.as_chunks().0;
        let records = &records[..records.len().min(count.into())];
        Some(Self { count: count.into(), uptime: Uptime { time, millis }, sequence, engine, sampling_rate, records })
    }

    pub fn is_whole(&self) -> bool {
        self.records.len() == self.count as usize
    }

    /// `base` has what the records do not.
    pub fn decode(&self, base: &Flow, timing: &mut Timing, flows: &mut Vec<Flow>) {
        flows.extend(self.records.iter().map(|record| {
            let word = |at: usize| [record[at], record[at + 1], record[at + 2], record[at + 3]];
            let number = |at| u32::from_be_bytes(word(at));
            let (first, last) = (self.uptime.instant(number(24)), self.uptime.instant(number(28)));
            let (start, duration_micros) = timing.span(first, Some(last - first));
            Flow {
                start,
                duration_micros,
                proto: record[38],
                src_ip: word(0).into(),
                src_port: Some((number(32) >> 16) as u16),
                dst_ip: word(4).into(),
                dst_port: Some(number(32) as u16),
                src_bytes: Count::new(number(20).into()),
                src_packets: Count::new(number(16).into()),
                tcp_flags: Some(record[37]),
                ..*base
            }
        }));
    }
}
