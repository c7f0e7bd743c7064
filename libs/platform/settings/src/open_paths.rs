//! What a pod's NetworkPolicy lets out. A datagram that it drops raises no error, so the sender has to know beforehand.
//!
//! The operator judges the destinations in a spec by this, and the pod judges the addresses that they resolve to.

use std::{
    net::{IpAddr, SocketAddr},
    ops::RangeInclusive,
};

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Every pod may reach DNS and NATS, which says nothing about its way to any other Service.
const PLATFORM_PORTS: [u16; 2] = [53, 4222];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OpenPaths(pub Vec<OpenPath>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenPath {
    pub protocol: Transport,
    pub ports: RangeInclusive<u16>,
    pub to: PathEnd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Transport {
    Tcp,
    Udp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PathEnd {
    Anywhere,
    /// Chosen by their labels, so their addresses are unknown.
    Pods,
    Range {
        cidr: IpNet,
        except: Vec<IpNet>,
    },
}

impl Transport {
    /// As a NetworkPolicy spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tcp => "TCP",
            Self::Udp => "UDP",
        }
    }
}

impl OpenPaths {
    /// False only where the policy visibly drops the traffic. `resolved` is an address of `host`, if one is known.
    pub fn may_admit(&self, protocol: Transport, host: &str, resolved: Option<IpAddr>, port: u16) -> bool {
        let address = resolved.or(host.parse().ok()).map(|address| address.to_canonical());
        let is_service = may_be_service(host, address);
        for path in self.0.iter().filter(|path| path.protocol == protocol) {
            let may_lead_there = match address {
                Some(address) => path.to.may_hold(address),
                None => !is_full_service_name(host) || path.to.may_hold_pods(),
            };
            if may_lead_there && path.ports.contains(&port) {
                return true;
            }
            // The policy sees the address and the port of the pod behind a Service, and neither is known here.
            let is_platforms = PLATFORM_PORTS.iter().any(|&port| path.ports == (port..=port));
            if is_service && !is_platforms && path.to.may_hold_pods() {
                return true;
            }
        }
        false
    }

    /// The error is a whole sentence for an output's health.
    pub fn check_datagram(&self, host: &str, address: SocketAddr) -> Result<(), String> {
        if self.may_admit(Transport::Udp, host, Some(address.ip()), address.port()) {
            return Ok(());
        }
        if may_be_service(host, Some(address.ip())) {
            return Err(format!(
                "the NetworkPolicy would drop UDP to {host} ({address}); add it to spec.egress with `from: \
                 correlation`, and for a Service give the range and the port of its pods"
            ));
        }
        Err(format!(
            "the NetworkPolicy would drop UDP to {host}; add {{from: correlation, cidr: {}, port: {}}} to spec.egress",
            IpNet::from(address.ip()),
            address.port()
        ))
    }
}

impl PathEnd {
    fn may_hold(&self, address: IpAddr) -> bool {
        match self {
            Self::Anywhere => true,
            Self::Pods => is_private(address),
            Self::Range { cidr, except } => cidr.contains(&address) && !except.iter().any(|gap| gap.contains(&address)),
        }
    }

    fn may_hold_pods(&self) -> bool {
        match self {
            Self::Anywhere | Self::Pods => true,
            Self::Range { cidr, .. } => cidr.prefix_len() == 0 || is_private(cidr.network()),
        }
    }
}

/// `SERVICE`, `SERVICE.NAMESPACE` or `SERVICE.NAMESPACE.svc…`, as a pod's search domains resolve them.
fn may_be_service(host: &str, address: Option<IpAddr>) -> bool {
    if host.parse::<IpAddr>().is_ok() {
        return false;
    }
    let labels: Vec<&str> = host.split('.').collect();
    let is_short = labels.len() <= 2 && address.is_none_or(is_private);
    is_short || labels.iter().skip(2).any(|label| label.eq_ignore_ascii_case("svc"))
}

fn is_full_service_name(host: &str) -> bool {
    host.ends_with(".svc") || host.contains(".svc.cluster.")
}

/// The ranges from which clusters take their pods' addresses.
fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => {
            let [first, second, ..] = v4.octets();
            let is_shared_address_space = first == 100 && (64..128).contains(&second);
            v4.is_private() || is_shared_address_space
        }
        IpAddr::V6(v6) => v6.is_unique_local(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn udp_to(cidr: &str, port: u16) -> OpenPaths {
        let dns = OpenPath { protocol: Transport::Udp, ports: 53..=53, to: PathEnd::Pods };
        let to = PathEnd::Range { cidr: cidr.parse().unwrap(), except: vec!["192.0.2.128/25".parse().unwrap()] };
        OpenPaths(vec![dns, OpenPath { protocol: Transport::Udp, ports: port..=port, to }])
    }

    #[test]
    fn a_datagram_needs_a_path_to_its_address_and_port() {
        let paths = udp_to("192.0.2.0/24", 514);
        let check = |address: &str| paths.check_datagram("siem.example.com", address.parse().unwrap());
        assert_eq!(check("192.0.2.7:514"), Ok(()));
        assert!(check("192.0.2.7:515").is_err() && check("192.0.2.200:514").is_err());
        assert!(check("198.51.100.7:514").unwrap_err().contains("cidr: 198.51.100.7/32, port: 514}"));
        assert!(!paths.may_admit(Transport::Tcp, "192.0.2.7", None, 514));
    }

    #[test]
    fn a_name_that_is_not_resolved_is_judged_by_its_port() {
        let paths = udp_to("192.0.2.0/24", 514);
        assert_eq!(
            [514, 515].map(|port| paths.may_admit(Transport::Udp, "siem.example.com", None, port)),
            [true, false]
        );
    }

    #[test]
    fn a_service_needs_a_path_to_pods_on_whatever_port() {
        for host in ["relay", "relay.logging", "relay.logging.svc.cluster.local"] {
            let address = "10.96.0.7:514".parse().unwrap();
            assert_eq!(udp_to("10.244.0.0/16", 5514).check_datagram(host, address), Ok(()));
            assert!(udp_to("192.0.2.0/24", 514).check_datagram(host, address).is_err());
        }
    }
}
