//! Exporters' datagrams in a pcap or pcapng file.

use std::{
    borrow::Cow,
    io::Read,
    net::{IpAddr, SocketAddr},
};

use etherparse::{IpNumber, LaxIpSlice, SlicedPacket, UdpSlice, defrag::IpDefragPool};
use pcap_parser::{Block, Linktype, PcapBlockOwned, PcapError};
use spoor_records::Time;

use crate::{
    Fault, Output,
    datagrams::{Arrival, Decoder, Protocol, datagram_length, packet},
};

const MAX_BLOCK_BYTES: usize = 1 << 20;
const MAX_INTERFACES: usize = 1 << 16;
/// Fragments of one datagram come together, so those this many packets back are given up. That bounds their memory.
const FRAGMENT_WINDOW: u64 = 256;

#[derive(Clone, Copy)]
struct Interface {
    link: Linktype,
    ticks_per_second: u64,
    offset_seconds: i64,
}

impl Interface {
    fn time(self, ticks: u64) -> Time {
        let micros = u128::from(ticks) * 1_000_000 / u128::from(self.ticks_per_second.max(1));
        let time = Time(micros.try_into().unwrap_or(i64::MAX)).plus_seconds(self.offset_seconds);
        time.clamp(Time(0), Time(0).plus_seconds(u32::MAX.into()))
    }
}

pub fn read(source: impl Read + Send, decoder: &mut Decoder, output: &mut Output) -> Result<(), Fault> {
    let mut reader = pcap_parser::create_reader(MAX_BLOCK_BYTES, source).map_err(|error| fault(&error, 0))?;
    let mut interfaces = Vec::new();
    let mut fragments = IpDefragPool::<u64, ()>::new();
    let (mut packets, mut datagrams) = (0, 0);
    loop {
        let (length, block) = match reader.next() {
            Ok(next) => next,
            Err(PcapError::Eof) => break,
            Err(PcapError::Incomplete(_)) => {
                reader.refill().map_err(|error| fault(&error, packets))?;
                continue;
            }
            Err(error) => return Err(fault(&error, packets)),
        };
        if let Some((link, time, frame)) = packet_in(block, &mut interfaces) {
            packets += 1;
            if packets % FRAGMENT_WINDOW == 0 {
                fragments.retain(|seen| seen + FRAGMENT_WINDOW > packets);
            }
            if let Some((from, udp)) = udp_in(link, frame, &mut fragments, packets)
                && let Ok(udp) = UdpSlice::from_slice_lax(&udp)
                && is_export(&udp)
            {
                let arrival = Arrival { from: SocketAddr::new(from, udp.source_port()), time, site: None };
                decoder.decode(udp.payload(), arrival, &mut output.records.flows);
                datagrams += 1;
            }
        }
        reader.consume(length);
        output.deliver_if_full()?;
    }
    if datagrams == 0 {
        return Err(Fault::Unrecognised(format!(
            "a capture of {packets} packets, none of them NetFlow, IPFIX or sFlow over UDP. To make flows of ordinary \
             traffic, run `zeek -r FILE` and read its conn.log"
        )));
    }
    Ok(())
}

/// The sender and the UDP datagram of frame `number`, if it holds a whole one or the fragment that completes one.
fn udp_in<'a>(
    link: Linktype,
    frame: &'a [u8],
    fragments: &mut IpDefragPool<u64, ()>,
    number: u64,
) -> Option<(IpAddr, Cow<'a, [u8]>)> {
    let packet = ip_packet(link, frame)?;
    let (ip, _) = LaxIpSlice::from_slice(packet).ok()?;
    if ip.payload_ip_number() != IpNumber::UDP {
        return None;
    }
    if !ip.is_fragmenting_payload() {
        return Some((ip.source_addr(), ip.payload().payload.into()));
    }
    let fragment = SlicedPacket::from_ip(packet).ok()?;
    let whole = fragments.process_sliced_packet(&fragment, number, ()).ok()??;
    Some((ip.source_addr(), whole.payload.into()))
}

/// One DNS message in some thousands begins like NetFlow, but its length does not add up.
fn is_export(udp: &UdpSlice) -> bool {
    let Some(protocol) = Protocol::of(udp.payload()) else { return false };
    let is_cut_off = udp.slice().len() < udp.length().into();
    is_cut_off || datagram_length(protocol, udp.payload()).is_some()
}

/// Notes what the block says about interfaces, or gives its packet.
fn packet_in<'a>(block: PcapBlockOwned<'a>, interfaces: &mut Vec<Interface>) -> Option<(Linktype, Time, &'a [u8])> {
    match block {
        PcapBlockOwned::LegacyHeader(header) => {
            let ticks_per_second = if header.is_nanosecond_precision() { 1_000_000_000 } else { 1_000_000 };
            interfaces.push(Interface { link: header.network, ticks_per_second, offset_seconds: 0 });
        }
        PcapBlockOwned::Legacy(packet) => {
            let interface = interfaces.first()?;
            let ticks = u64::from(packet.ts_sec) * interface.ticks_per_second + u64::from(packet.ts_usec);
            return Some((interface.link, interface.time(ticks), packet.data));
        }
        PcapBlockOwned::NG(Block::SectionHeader(_)) => interfaces.clear(),
        PcapBlockOwned::NG(Block::InterfaceDescription(block)) if interfaces.len() < MAX_INTERFACES => {
            let (base, exponent) =
                if block.if_tsresol < 0x80 { (10u64, block.if_tsresol) } else { (2, block.if_tsresol & 0x7f) };
            let ticks_per_second = base.saturating_pow(exponent.into());
            interfaces.push(Interface { link: block.linktype, ticks_per_second, offset_seconds: block.ts_offset() });
        }
        PcapBlockOwned::NG(Block::EnhancedPacket(packet)) => {
            let interface = interfaces.get(packet.if_id as usize)?;
            let time = interface.time(u64::from(packet.ts_high) << 32 | u64::from(packet.ts_low));
            return Some((interface.link, time, packet.data.get(..packet.caplen as usize)?));
        }
        PcapBlockOwned::NG(Block::SimplePacket(packet)) => {
            return Some((interfaces.first()?.link, Time(0), packet.data));
        }
        PcapBlockOwned::NG(_) => {}
    }
    None
}

fn ip_packet(link: Linktype, frame: &[u8]) -> Option<&[u8]> {
    let behind = |type_at: usize, header_length: usize| {
        packet::inside_link(u16::from_be_bytes(*frame.get(type_at..)?.first_chunk()?), frame.get(header_length..)?)
    };
    match link {
        Linktype::ETHERNET => packet::inside_ethernet(frame),
        Linktype::LINUX_SLL => behind(14, 16),
        Linktype::LINUX_SLL2 => behind(0, 20),
        Linktype::NULL | Linktype::LOOP => frame.get(4..),
        Linktype::RAW | Linktype::IPV4 | Linktype::IPV6 => Some(frame),
        _ => None,
    }
}

fn fault(error: &PcapError<&[u8]>, packets: u64) -> Fault {
    match error {
        PcapError::Eof | PcapError::UnexpectedEof | PcapError::Incomplete(_) => {
            Fault::Truncated(format!("the capture ends in the middle of packet {}", packets + 1))
        }
        PcapError::BufferTooSmall => Fault::Refused(format!("packet {} is over the limit of 1 MiB", packets + 1)),
        _ => Fault::Refused(format!("the capture is damaged or cut short after packet {packets}")),
    }
}
