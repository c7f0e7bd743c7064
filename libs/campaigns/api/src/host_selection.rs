//! The hosts that an analyst takes out of a campaign.

use std::{fmt, net::IpAddr, str::FromStr};

use serde::{Deserialize, Serialize};
use spoor_records::Host;
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct HostSelection {
    /// Some of the campaign's hosts, but not all.
    pub hosts: Vec<HostName>,
    /// For the audit trail.
    pub note: Option<String>,
}

/// An address, which needs its site only if the campaign has it at several.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(untagged, expecting = "a host must be an IP address, or an object with its site and address")]
pub enum HostName {
    #[schema(value_type = String)]
    Address(IpAddr),
    AtSite(Host),
}

impl HostName {
    pub fn address(self) -> IpAddr {
        match self {
            Self::Address(address) | Self::AtSite(Host { address, .. }) => address,
        }
    }

    pub fn site(self) -> Option<u16> {
        match self {
            Self::Address(_) => None,
            Self::AtSite(host) => Some(host.site),
        }
    }
}

/// `ADDRESS` or `ADDRESS@SITE`, as a command line and a form give it.
impl FromStr for HostName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let name = match text.split_once('@') {
            None => text.parse().ok().map(Self::Address),
            Some((address, site)) => {
                address.parse().ok().zip(site.parse().ok()).map(|(address, site)| Self::AtSite(Host { site, address }))
            }
        };
        name.ok_or("expected an IP address, or ADDRESS@SITE")
    }
}

impl fmt::Display for HostName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address(address) => address.fmt(f),
            Self::AtSite(host) => write!(f, "{}@{}", host.address, host.site),
        }
    }
}
