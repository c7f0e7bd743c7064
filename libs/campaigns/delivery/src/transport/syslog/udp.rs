//! Syslog over UDP (RFC 5426), with one message in each datagram.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    slice, thread,
    time::Duration,
};

use spoor_http::{Egress, Endpoint};

use super::protocol::{DEFAULT_PORT, header, is_timeout};
use crate::{
    destination::{Cause, Destination, Failure, Message},
    shorten::shorten,
};

const MAX_DATAGRAM_BYTES: usize = 65_507;
/// For the ICMP error of a closed port, which is the only failure that UDP can report. A batch waits for it once.
const ERROR_WAIT: Duration = Duration::from_millis(200);
const BATCH_SIZE: u32 = 100;
/// Linux sends a host one such error a second. An attempt that came sooner would get none, and pass for a success.
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(2);
/// A burst would overflow the receiver's buffer, so each datagram is followed by a millisecond for each of these.
const BYTES_PER_MILLISECOND: usize = 4096;

pub(super) struct SyslogUdp {
    pub egress: Egress,
    pub endpoint: Endpoint,
}

impl Destination for SyslogUdp {
    fn send(&mut self, message: &Message) -> Result<(), Failure> {
        self.send_batch(slice::from_ref(message))
    }

    fn batch_size(&self) -> u32 {
        BATCH_SIZE
    }

    fn send_batch(&mut self, messages: &[Message]) -> Result<(), Failure> {
        let datagrams: Vec<String> = messages.iter().map(datagram).collect::<Result<_, _>>()?;
        let host = &self.endpoint.host;
        let mut outcome = Err(Failure::new(Cause::Destination, format!("{host} has no address")));
        for address in self.egress.resolve(host, self.endpoint.port.unwrap_or(DEFAULT_PORT))? {
            outcome = self.send_to(address, &datagrams);
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }
}

impl SyslogUdp {
    fn send_to(&self, address: SocketAddr, datagrams: &[String]) -> Result<(), Failure> {
        if let Some(paths) = &self.egress.policy.open_paths {
            let checked = paths.check_datagram(&self.endpoint.host, address);
            checked.map_err(|problem| Failure::new(Cause::Destination, problem))?;
        }
        send_and_listen(address, datagrams)
            .map_err(|error| Failure { retry_after: Some(PAUSE_AFTER_ERROR), ..error.into() })
    }
}

fn datagram(message: &Message) -> Result<String, Failure> {
    let header = header(message);
    let room = MAX_DATAGRAM_BYTES - header.len();
    if message.body.len() <= room {
        return Ok(header + &message.body);
    }
    let shortened = shorten(&message.body, message.format, room);
    let body = shortened.ok_or_else(|| Failure::new(Cause::Message, "it does not fit in a datagram; use TCP"))?;
    Ok(header + &body)
}

fn send_and_listen(address: SocketAddr, datagrams: &[String]) -> io::Result<()> {
    let any: SocketAddr =
        if address.is_ipv4() { (Ipv4Addr::UNSPECIFIED, 0).into() } else { (Ipv6Addr::UNSPECIFIED, 0).into() };
    let socket = UdpSocket::bind(any)?;
    socket.connect(address)?;
    socket.set_read_timeout(Some(ERROR_WAIT))?;
    for datagram in datagrams {
        // This also fails if an error has come back for an earlier one.
        socket.send(datagram.as_bytes())?;
        thread::sleep(Duration::from_millis(datagram.len().div_ceil(BYTES_PER_MILLISECOND) as u64));
    }
    match socket.recv(&mut [0]) {
        Err(error) if !is_timeout(&error) => Err(error),
        _ => Ok(()),
    }
}
