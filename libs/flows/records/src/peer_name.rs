use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::Time;

/// A domain name that an address went by, from a DNS answer, a TLS handshake or an HTTP request.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PeerName {
    pub time: Time,
    pub address: IpAddr,
    /// In lower case, without a final dot.
    pub name: String,
}
