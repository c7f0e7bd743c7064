//! Tells the protocols apart, and finds where a datagram ends when several are stored back to back.

use serde::{Deserialize, Serialize};

use super::{netflow5, sflow, wire::Cursor};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Netflow5,
    Netflow9,
    Ipfix,
    Sflow5,
}

impl Protocol {
    #[inline]
    pub fn of(datagram: &[u8]) -> Option<Self> {
        match datagram {
            [0, 5, _, _, ..] => Some(Self::Netflow5),
            [0, 9, _, _, ..] => Some(Self::Netflow9),
            [0, 10, _, _, ..] => Some(Self::Ipfix),
            [0, 0, 0, 5, ..] => Some(Self::Sflow5),
            _ => None,
        }
    }
}

/// The length of the datagram at the start of `bytes`, or `None` if they end before it does.
pub fn datagram_length(protocol: Protocol, bytes: &[u8]) -> Option<usize> {
    let declared = usize::from(Cursor(bytes.get(2..)?).u16()?);
    let length = match protocol {
        Protocol::Netflow5 => netflow5::HEADER_BYTES + declared * netflow5::RECORD_BYTES,
        Protocol::Ipfix => declared.max(16),
        Protocol::Sflow5 => sflow::length(bytes)?,
        // The header has no length, and its count is often wrong. But no set has the id of a version, or no length.
        Protocol::Netflow9 => {
            let mut end = 20;
            loop {
                let mut set = Cursor(bytes.get(end..)?);
                match set.u16().zip(set.u16()) {
                    None | Some((5 | 9 | 10, _) | (_, ..4)) => break end,
                    Some(_) if Protocol::of(&bytes[end..]).is_some() => break end,
                    Some((_, length)) => end += usize::from(length),
                }
            }
        }
    };
    (length <= bytes.len()).then_some(length)
}
