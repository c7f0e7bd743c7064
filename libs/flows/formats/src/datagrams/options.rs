//! What the decoder is told beside the bytes of a datagram.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use spoor_records::Time;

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

impl DecoderOptions {
    pub fn site_of(&self, address: IpAddr) -> Option<u16> {
        most_specific(&self.sites, address)
    }

    pub(super) fn sampling_rate_of(&self, address: IpAddr) -> Option<u32> {
        most_specific(&self.sampling_rates, address)
    }

    /// The site and the address that together name the exporter of a datagram.
    pub(super) fn exporter_of(&self, arrival: Arrival) -> (u16, IpAddr) {
        let address = arrival.from.ip().to_canonical();
        (arrival.site.or_else(|| self.site_of(address)).unwrap_or(0), address)
    }
}

fn most_specific<T: Copy>(ranges: &[(IpNet, T)], address: IpAddr) -> Option<T> {
    let containing = ranges.iter().filter(|(range, _)| range.contains(&address));
    containing.max_by_key(|(range, _)| range.prefix_len()).map(|(_, value)| *value)
}
