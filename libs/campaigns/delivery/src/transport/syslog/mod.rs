//! RFC 5424 messages over UDP, TCP or TLS.

mod protocol;
mod stream;
mod udp;

use spoor_http::{Egress, Endpoint, OutboundError};
use spoor_settings::Output;

use crate::destination::Destination;

pub(super) fn open(output: &Output, egress: &Egress) -> Result<Box<dyn Destination>, OutboundError> {
    let endpoint = Endpoint::parse(&output.url, &["tls", "tcp", "udp"])?;
    if endpoint.scheme == "udp" {
        return Ok(Box::new(udp::SyslogUdp { egress: egress.clone(), endpoint }));
    }
    Ok(Box::new(stream::SyslogStream::new(output, egress, endpoint)?))
}
