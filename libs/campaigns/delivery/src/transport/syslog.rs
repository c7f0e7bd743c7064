//! RFC 5424 messages over UDP (RFC 5426), TCP (RFC 6587) or TLS (RFC 5425).

use std::{
    io::{self, ErrorKind, Read, Write},
    net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpStream, UdpSocket},
    sync::Arc,
    time::Duration,
};

use rustls::{ClientConfig, ClientConnection, StreamOwned};
use spoor_http::{Egress, Endpoint, OutboundError, Tls};
use spoor_settings::{Framing, Output, Severity};

use crate::destination::{Destination, Failure, Message, TIMEOUT};

const LOCAL_0: u8 = 16;
const MAX_DATAGRAM_BYTES: usize = 65_507;

pub(super) struct Syslog {
    egress: Egress,
    endpoint: Endpoint,
    framing: Framing,
    tls: Option<Arc<ClientConfig>>,
}

impl Syslog {
    pub fn new(output: &Output, egress: &Egress) -> Result<Self, OutboundError> {
        let endpoint = Endpoint::parse(&output.url, &["tls", "tcp", "udp"])?;
        let load = || Tls::load(egress, output.ca.as_ref(), output.identity.as_ref())?.for_stream();
        let tls = (endpoint.scheme == "tls").then(load).transpose()?;
        let framing = output.framing.unwrap_or(if tls.is_some() { Framing::OctetCounting } else { Framing::Newline });
        Ok(Self { egress: egress.clone(), endpoint, framing, tls })
    }

    /// Syslog has no acknowledgement, and a write to a dead connection succeeds. So each message gets a connection,
    /// and counts as delivered when the server has read to its end and closed it.
    fn send_stream(&self, address: SocketAddr, line: &str) -> io::Result<()> {
        let frame = match self.framing {
            Framing::Newline => format!("{line}\n"),
            Framing::OctetCounting => format!("{} {line}", line.len()),
        };
        let mut socket = TcpStream::connect_timeout(&address, Duration::from_secs(10))?;
        socket.set_write_timeout(Some(TIMEOUT))?;
        socket.set_read_timeout(Some(TIMEOUT))?;
        let closed = match &self.tls {
            None => {
                socket.write_all(frame.as_bytes())?;
                socket.shutdown(Shutdown::Write)?;
                socket.read(&mut [0])
            }
            Some(config) => {
                let name = self.endpoint.host.clone().try_into().map_err(io::Error::other)?;
                let connection = ClientConnection::new(config.clone(), name).map_err(io::Error::other)?;
                let mut stream = StreamOwned::new(connection, socket);
                stream.write_all(frame.as_bytes())?;
                stream.conn.send_close_notify();
                stream.flush()?;
                stream.sock.shutdown(Shutdown::Write)?;
                stream.read(&mut [0])
            }
        };
        match closed {
            // Many servers close without saying so in TLS.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(()),
            Err(error) if is_timeout(&error) => Err(io::Error::other("the server did not finish reading the message")),
            other => other.map(drop),
        }
    }
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)
}

/// Listens briefly for the ICMP error of a closed port, which is the only failure that UDP can report.
fn send_datagram(address: SocketAddr, line: &str) -> io::Result<()> {
    let any: SocketAddr =
        if address.is_ipv4() { (Ipv4Addr::UNSPECIFIED, 0).into() } else { (Ipv6Addr::UNSPECIFIED, 0).into() };
    let socket = UdpSocket::bind(any)?;
    socket.connect(address)?;
    socket.set_read_timeout(Some(Duration::from_millis(200)))?;
    socket.send(line.as_bytes())?;
    match socket.recv(&mut [0]) {
        Err(error) if !is_timeout(&error) => Err(error),
        _ => Ok(()),
    }
}

impl Destination for Syslog {
    fn send(&mut self, message: &Message) -> Result<(), Failure> {
        let level = match message.severity {
            Severity::Medium => 4,
            Severity::High => 3,
            Severity::Critical => 2,
        };
        let host = message.tenant.replace(|character: char| !character.is_ascii_graphic(), "_");
        let line =
            format!("<{}>1 {} {host:.255} spoor - campaign - {}", LOCAL_0 * 8 + level, message.time, message.body);
        let udp = self.endpoint.scheme == "udp";
        if udp && line.len() > MAX_DATAGRAM_BYTES {
            let reason = "the message does not fit in a datagram; use CEF, LEEF or TCP".to_owned();
            return Err(Failure { reason, this_message_only: true, retry_after: None });
        }
        let port = self.endpoint.port.unwrap_or(if self.tls.is_some() { 6514 } else { 514 });
        let mut outcome = Err(ErrorKind::AddrNotAvailable.into());
        for address in self.egress.resolve(&self.endpoint.host, port)? {
            outcome = if udp { send_datagram(address, &line) } else { self.send_stream(address, &line) };
            if outcome.is_ok() {
                break;
            }
        }
        Ok(outcome?)
    }
}
