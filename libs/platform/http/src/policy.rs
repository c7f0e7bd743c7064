//! Where a tenant's URLs may lead. Pure: nothing here resolves a name or opens a socket.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use spoor_settings::{OpenPaths, parse_range};

/// Clouds' instance metadata services outside the link-local ranges: Alibaba, Azure, Oracle, AWS and Google.
const METADATA: [IpAddr; 5] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
    IpAddr::V4(Ipv4Addr::new(192, 0, 0, 192)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
];
/// etcd, the API server, the kubelet, the controller manager and the scheduler.
const CONTROL_PORTS: [u16; 7] = [2379, 2380, 6443, 10250, 10255, 10257, 10259];

/// Set by whoever runs the platform, never by a tenant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct EgressPolicy {
    /// Host names, addresses and ranges that are exempt from every rule.
    pub allow: Vec<String>,
    /// More ranges to refuse.
    pub deny: Vec<IpNet>,
    /// The namespaces of the cluster's control services. Empty outside a cluster.
    pub control_namespaces: Vec<String>,
    /// What the pod's NetworkPolicy lets out, if it has one. It is given apart, since 0.1.0 refuses unknown fields here.
    #[serde(skip)]
    pub open_paths: Option<OpenPaths>,
}

impl EgressPolicy {
    /// Judges a host by the name that was given and by one address that it resolved to. The error says what it is.
    pub fn check(&self, name: &str, address: IpAddr, port: u16) -> Result<(), &'static str> {
        let name = name.trim_end_matches('.').to_lowercase();
        let address = embedded_v4(address).map_or(address, IpAddr::V4);
        let allows = |entry: &String| match parse_range(entry) {
            Ok(range) => range.contains(&address),
            Err(_) => entry.trim_end_matches('.').eq_ignore_ascii_case(&name),
        };
        let (link_local, this_network, private) = match address {
            IpAddr::V4(v4) => {
                let [first, second, ..] = v4.octets();
                (v4.is_link_local(), first == 0, v4.is_private() || (first == 100 && second & 0xc0 == 64))
            }
            IpAddr::V6(v6) => (v6.is_unicast_link_local(), v6.is_unspecified(), v6.is_unique_local()),
        };
        let in_cluster = !self.control_namespaces.is_empty();
        if self.allow.iter().any(allows) {
            Ok(())
        } else if address.is_loopback() || this_network {
            Err("a loopback address")
        } else if link_local || METADATA.contains(&address) {
            Err("a link-local or metadata address")
        } else if address.is_multicast() || address == Ipv4Addr::BROADCAST {
            Err("not the address of one host")
        } else if self.deny.iter().any(|range| range.contains(&address))
            || in_cluster && (self.is_control_name(&name) || private && CONTROL_PORTS.contains(&port))
        {
            Err("one of the cluster's own services")
        } else {
            Ok(())
        }
    }

    /// `SERVICE.NAMESPACE`, or `….SERVICE.NAMESPACE.svc…`, as a pod's search domains resolve them.
    fn is_control_name(&self, name: &str) -> bool {
        let labels: Vec<&str> = name.split('.').collect();
        let end = labels.iter().position(|label| matches!(*label, "svc" | "pod")).unwrap_or(labels.len());
        match labels[..end] {
            ["kubernetes"] | [.., "kubernetes", "default"] => true,
            [.., _, namespace] => self.control_namespaces.iter().any(|control| control == namespace),
            _ => false,
        }
    }
}

/// The IPv4 address that an IPv6 one leads to, mapped or through NAT64.
fn embedded_v4(address: IpAddr) -> Option<Ipv4Addr> {
    let IpAddr::V6(v6) = address else { return None };
    let translated = v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0];
    v6.to_ipv4_mapped().or(translated.then(|| Ipv4Addr::from_bits(v6.to_bits() as u32)))
}
