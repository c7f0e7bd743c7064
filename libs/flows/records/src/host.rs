use std::{fmt, net::IpAddr};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A machine: an address at a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub struct Host {
    pub site: u16,
    #[schema(value_type = String)]
    pub address: IpAddr,
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.site {
            0 => self.address.fmt(f),
            site => write!(f, "{} (site {site})", self.address),
        }
    }
}

/// A machine now has this address.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    /// Anything that stays with the machine, such as its MAC address.
    pub machine: String,
    pub host: Host,
}
