//! Reads from a service's NetworkPolicy where it may connect.

use std::ops::RangeInclusive;

use k8s_openapi::{
    api::networking::v1::{NetworkPolicyPeer, NetworkPolicyPort},
    apimachinery::pkg::util::intstr::IntOrString,
};
use spoor_settings::{OpenPath, OpenPaths, PathEnd, Transport};

use super::{context::BuildContext, network_policy::egress_rules};
use crate::{
    api::Component,
    destinations::{Destination, destinations},
};

const EVERY_PORT: RangeInclusive<u16> = 0..=u16::MAX;

/// `None` if the chart has turned the policies off.
pub fn open_paths(context: &BuildContext, component: Component) -> Option<OpenPaths> {
    if !context.config.network_policy.enabled {
        return None;
    }
    let mut paths = Vec::new();
    for rule in egress_rules(context, component) {
        let ends = ends_of(rule.to.as_deref().unwrap_or_default());
        for (protocol, ports) in ports_of(rule.ports.as_deref().unwrap_or_default()) {
            paths.extend(ends.iter().map(|end| OpenPath { protocol, ports: ports.clone(), to: end.clone() }));
        }
    }
    Some(OpenPaths(paths))
}

/// Those of the spec's destinations that the policies visibly keep their service from reaching.
pub fn blocked_destinations(context: &BuildContext) -> Vec<Destination> {
    let mut blocked = destinations(context.spec);
    blocked.retain(|Destination { from, protocol, host, port, .. }| {
        open_paths(context, *from).is_some_and(|paths| !paths.may_admit(*protocol, host, None, *port))
    });
    blocked
}

/// A rule without peers leads anywhere.
fn ends_of(peers: &[NetworkPolicyPeer]) -> Vec<PathEnd> {
    if peers.is_empty() {
        return vec![PathEnd::Anywhere];
    }
    let mut ends = Vec::new();
    for peer in peers {
        let Some(block) = &peer.ip_block else {
            ends.push(PathEnd::Pods);
            continue;
        };
        // The API server refuses a policy with a range that does not parse, and the tenant's status says so.
        if let Ok(cidr) = block.cidr.parse() {
            let except = block.except.iter().flatten().filter_map(|range| range.parse().ok()).collect();
            ends.push(PathEnd::Range { cidr, except });
        }
    }
    ends
}

/// A rule without ports opens them all.
fn ports_of(ports: &[NetworkPolicyPort]) -> Vec<(Transport, RangeInclusive<u16>)> {
    if ports.is_empty() {
        return vec![(Transport::Tcp, EVERY_PORT), (Transport::Udp, EVERY_PORT)];
    }
    let mut open = Vec::new();
    for port in ports {
        let protocol = match port.protocol.as_deref() {
            None | Some("TCP") => Transport::Tcp,
            Some("UDP") => Transport::Udp,
            Some(_) => continue,
        };
        let numbers = match &port.port {
            Some(IntOrString::Int(first)) => (*first, port.end_port.unwrap_or(*first)),
            Some(IntOrString::String(name)) if name.starts_with("dns") => (53, 53),
            // Only the destination's pod knows what number any other name stands for.
            Some(IntOrString::String(_)) | None => (0, u16::MAX.into()),
        };
        if let (Ok(first), Ok(last)) = (u16::try_from(numbers.0), u16::try_from(numbers.1)) {
            open.push((protocol, first..=last));
        }
    }
    open
}
