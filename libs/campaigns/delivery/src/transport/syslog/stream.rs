//! Syslog over TCP (RFC 6587) or TLS (RFC 5425).

use std::{
    io::{self, ErrorKind, Read, Write},
    net::{Shutdown, TcpStream},
    sync::Arc,
    time::Duration,
};

use rustls::{ClientConfig, ClientConnection, StreamOwned};
use spoor_http::{Egress, Endpoint, OutboundError, Tls};
use spoor_settings::{Framing, Output};

use super::protocol::{DEFAULT_PORT, header, is_timeout};
use crate::destination::{Cause, Destination, Failure, Message, TIMEOUT};

const DEFAULT_TLS_PORT: u16 = 6514;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct SyslogStream {
    egress: Egress,
    endpoint: Endpoint,
    framing: Framing,
    tls: Option<Arc<ClientConfig>>,
}

impl SyslogStream {
    pub fn new(output: &Output, egress: &Egress, endpoint: Endpoint) -> Result<Self, OutboundError> {
        let load = || Tls::load(egress, output.ca.as_ref(), output.identity.as_ref())?.for_stream();
        let tls = (endpoint.scheme == "tls").then(load).transpose()?;
        let framing = output.framing.unwrap_or(if tls.is_some() { Framing::OctetCounting } else { Framing::Newline });
        Ok(Self { egress: egress.clone(), endpoint, framing, tls })
    }

    /// Syslog has no acknowledgement, and a write to a dead connection succeeds. So each message gets a connection,
    /// and counts as delivered when the server has read to its end and closed it.
    fn send_stream(&self, mut socket: TcpStream, line: &str) -> io::Result<()> {
        let frame = match self.framing {
            Framing::Newline => format!("{line}\n"),
            Framing::OctetCounting => format!("{} {line}", line.len()),
        };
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

impl Destination for SyslogStream {
    fn send(&mut self, message: &Message) -> Result<(), Failure> {
        let line = header(message) + &message.body;
        let port = self.endpoint.port.unwrap_or(if self.tls.is_some() { DEFAULT_TLS_PORT } else { DEFAULT_PORT });
        let mut outcome = Err(io::Error::from(ErrorKind::AddrNotAvailable).into());
        for address in self.egress.resolve(&self.endpoint.host, port)? {
            outcome = match TcpStream::connect_timeout(&address, CONNECT_TIMEOUT) {
                // Some servers hang up on a message that is too long for them.
                Ok(socket) => self.send_stream(socket, &line).map_err(|error| Failure::new(Cause::Unknown, error)),
                Err(error) => Err(error.into()),
            };
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }
}
