//! Sends flows to a collector as IPFIX, at an even pace.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, ToSocketAddrs, UdpSocket},
    num::NonZeroU32,
    time::{Duration, Instant},
};

use spoor_records::Flow;

use crate::datagrams::IpfixEncoder;

/// Time lost to a stall is made up only this far, since a burst is what overflows a collector's socket.
const MAX_CATCH_UP: Duration = Duration::from_millis(2);

pub struct Replay {
    socket: UdpSocket,
    encoder: IpfixEncoder,
    flow_interval: Duration,
    due: Instant,
    sent: u64,
}

impl Replay {
    pub fn connect(collector: &str, flows_per_second: NonZeroU32) -> io::Result<Self> {
        // Where a name has both kinds of address, collectors more often listen on IPv4.
        let address =
            collector.to_socket_addrs()?.min_by_key(|address| address.is_ipv6()).ok_or(io::ErrorKind::NotFound)?;
        let any: IpAddr = if address.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
        let socket = UdpSocket::bind((any, 0))?;
        socket.connect(address)?;
        let flow_interval = Duration::from_secs(1) / flows_per_second.get();
        Ok(Self { socket, encoder: IpfixEncoder::default(), flow_interval, due: Instant::now(), sent: 0 })
    }

    pub fn send(&mut self, flows: &[Flow]) -> io::Result<()> {
        for flow in flows {
            if let Some(datagram) = self.encoder.push(flow) {
                self.transmit(&datagram)?;
            }
            self.due += self.flow_interval;
            self.sent += 1;
        }
        Ok(())
    }

    /// Sends the last datagram, and returns the number of flows sent in all.
    pub fn finish(mut self) -> io::Result<u64> {
        if let Some(datagram) = self.encoder.finish() {
            self.transmit(&datagram)?;
        }
        self.socket.send(&self.encoder.end_mark())?;
        // A closed port is reported only after the datagram has gone.
        self.socket.take_error()?.map_or(Ok(self.sent), Err)
    }

    fn transmit(&mut self, datagram: &[u8]) -> io::Result<()> {
        let now = Instant::now();
        std::thread::sleep(self.due.saturating_duration_since(now));
        self.due = self.due.max(now.checked_sub(MAX_CATCH_UP).unwrap_or(now));
        self.socket.send(datagram).map(drop)
    }
}
