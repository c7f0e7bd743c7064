//! sFlow v5. Each sampled IP packet becomes a flow of one packet. Nothing is allocated from a declared length.

use std::net::IpAddr;

use spoor_records::{Count, Flow, proto};

use super::{packet, sampling_rate, wire::Cursor};

const FLOW_SAMPLE: u32 = 1;
const EXPANDED_FLOW_SAMPLE: u32 = 3;

const RAW_HEADER: u32 = 1;
const SAMPLED_IPV4: u32 = 3;
const SAMPLED_IPV6: u32 = 4;

pub struct Message<'a> {
    pub agent: Option<IpAddr>,
    pub sub_agent: u32,
    pub sequence: u32,
    count: u32,
    samples: Cursor<'a>,
}

/// A format and its bytes, which is how both samples and their records are framed.
fn tagged<'a>(cursor: &mut Cursor<'a>) -> Option<(u32, Cursor<'a>)> {
    let (format, length) = (cursor.u32()?, cursor.u32()?);
    Some((format, Cursor(cursor.bytes(length as usize)?)))
}

pub fn length(bytes: &[u8]) -> Option<usize> {
    let Message { count, mut samples, .. } = Message::parse(bytes)?;
    for _ in 0..count {
        tagged(&mut samples)?;
    }
    Some(bytes.len() - samples.0.len())
}

impl<'a> Message<'a> {
    pub fn parse(datagram: &'a [u8]) -> Option<Self> {
        let mut cursor = Cursor(datagram.get(4..)?);
        let agent = match cursor.u32()? {
            0 => None,
            1 => Some(cursor.array::<4>()?.into()),
            2 => Some(cursor.array::<16>()?.into()),
            _ => return None,
        };
        let (sub_agent, sequence, _uptime, count) = (cursor.u32()?, cursor.u32()?, cursor.u32()?, cursor.u32()?);
        Some(Self { agent, sub_agent, sequence, count, samples: cursor })
    }

    /// Keeps what came before a fault. Returns whether the datagram was whole.
    pub fn decode(mut self, base: &Flow, flows: &mut Vec<Flow>, other_records: &mut u64) -> bool {
        let mut whole = true;
        for _ in 0..self.count {
            let Some((format, sample)) = tagged(&mut self.samples) else { return false };
            let flow = match format {
                FLOW_SAMPLE | EXPANDED_FLOW_SAMPLE => flow_sample(sample, format == EXPANDED_FLOW_SAMPLE, base),
                _ => Some(None),
            };
            match flow {
                Some(Some(flow)) => flows.push(flow),
                Some(None) => *other_records += 1,
                None => whole = false,
            }
        }
        whole
    }
}

/// `Some(None)` for a sample that is whole and not IP.
fn flow_sample(mut sample: Cursor, expanded: bool, base: &Flow) -> Option<Option<Flow>> {
    // Before the rate: a sequence number and the source. After it: the pool, drops, and two interfaces.
    sample.bytes(if expanded { 12 } else { 8 })?;
    let sampling_rate = sampling_rate(sample.u32()?.into()).or(base.sampling_rate);
    sample.bytes(if expanded { 24 } else { 16 })?;
    let base = Flow { duration_micros: Count::new(0), src_packets: Count::new(1), sampling_rate, ..*base };
    let mut summary = None;
    for _ in 0..sample.u32()? {
        match tagged(&mut sample)? {
            (RAW_HEADER, record) => {
                if let Some(flow) = raw_header(record, base) {
                    return Some(Some(flow));
                }
            }
            (SAMPLED_IPV4, record) => summary = sampled_ip::<4>(record, base),
            (SAMPLED_IPV6, record) => summary = sampled_ip::<16>(record, base),
            _ => {}
        }
    }
    Some(summary)
}

fn raw_header(mut record: Cursor, base: Flow) -> Option<Flow> {
    let (link, frame_length, _stripped, length) = (record.u32()?, record.u32()?, record.u32()?, record.u32()?);
    let header = record.bytes(length as usize).unwrap_or(record.0);
    let ip = match link {
        1 => packet::inside_ethernet(header)?,
        11 | 12 => header,
        13 => packet::inside_link(packet::MPLS, header)?,
        _ => return None,
    };
    Some(Flow { src_bytes: Count::new(frame_length.into()), ..packet::flow(ip, base)? })
}

fn sampled_ip<const N: usize>(mut record: Cursor, base: Flow) -> Option<Flow>
where
    IpAddr: From<[u8; N]>,
{
    let (length, protocol) = (record.u32()?, record.u32()? as u8);
    Some(Flow {
        proto: protocol,
        src_bytes: Count::new(length.into()),
        src_ip: record.array::<N>()?.into(),
        dst_ip: record.array::<N>()?.into(),
        src_port: Some(record.u32()? as u16),
        dst_port: Some(record.u32()? as u16),
        tcp_flags: Some(record.u32()? as u8).filter(|_| protocol == proto::TCP),
        ..base
    })
}
