//! Datagrams stored back to back, as in an IPFIX file.

use std::{io::Read, net::Ipv4Addr};

use spoor_records::Time;

use crate::{
    Fault, Output,
    datagrams::{Arrival, Decoder, Protocol, datagram_length},
    window::Window,
};

const MAX_DATAGRAM_BYTES: usize = 1 << 16;

pub fn read(
    mut window: Window<impl Read>,
    received: Time,
    decoder: &mut Decoder,
    output: &mut Output,
) -> Result<(), Fault> {
    let arrival = Arrival { from: (Ipv4Addr::UNSPECIFIED, 0).into(), time: received, site: None };
    let (mut offset, mut number) = (0, 0);
    loop {
        if window.unread().len() < 2 * MAX_DATAGRAM_BYTES && !window.ended() {
            window.extend()?;
        }
        let bytes = &window.unread()[..window.unread().len().min(2 * MAX_DATAGRAM_BYTES)];
        let length = match Protocol::of(bytes) {
            Some(protocol) => {
                number += 1;
                let length = datagram_length(protocol, bytes)
                    .ok_or_else(|| Fault::Truncated(format!("it ends in the middle of datagram {number}")))?;
                decoder.decode(&bytes[..length], arrival, &mut output.records.flows);
                output.deliver_if_full()?;
                length
            }
            // Too little for a header, or the zeros with which some exporters fill a datagram.
            None if bytes.len() < 4 => return Ok(()),
            None if bytes[0] == 0 => 1,
            None => {
                output.tally.other += 1;
                output.count_bad(
                    "datagram",
                    number + 1,
                    format_args!("nothing from byte {offset} on is NetFlow, IPFIX or sFlow"),
                );
                return Ok(());
            }
        };
        window.consume(length);
        offset += length;
    }
}
