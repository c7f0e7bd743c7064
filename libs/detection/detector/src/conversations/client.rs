//! Who opened the connection?

use std::net::IpAddr;

use spoor_records::{Flow, Orientation, tcp};

use super::sampling::{is_sampled, whole_flags};
use crate::{
    clock::millis,
    port::{DYNAMIC, is_well_known},
};

/// Says whether the tenant already knows this site, address, protocol and port as a service.
pub(crate) type KnownService<'a> = &'a dyn Fn(u16, IpAddr, u8, u16) -> bool;

/// In order of trust.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    EarlierSlice,
    OnlySender,
    Stated,
    SynWithoutAck,
    EarlierStart,
    KnownService,
    PortOrder,
}

impl Rule {
    pub const ALL: [Self; 7] = [
        Self::EarlierSlice,
        Self::OnlySender,
        Self::Stated,
        Self::SynWithoutAck,
        Self::EarlierStart,
        Self::KnownService,
        Self::PortOrder,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::EarlierSlice => "earlier_slice",
            Self::OnlySender => "only_sender",
            Self::Stated => "stated",
            Self::SynWithoutAck => "syn_without_ack",
            Self::EarlierStart => "earlier_start",
            Self::KnownService => "known_service",
            Self::PortOrder => "port_order",
        }
    }
}

/// Whether `flow`'s source is the client, and the rule that says so. `partner` is the other direction's record.
pub(super) fn choose(flow: &Flow, partner: Option<&Flow>, known: KnownService) -> (bool, Rule) {
    if flow.orientation == Orientation::SourceIsClient {
        return (true, Rule::Stated);
    }
    let only_syn = |flow: &Flow| whole_flags(flow).is_some_and(|flags| flags & (tcp::SYN | tcp::ACK) == tcp::SYN);
    if only_syn(flow) || partner.is_some_and(only_syn) {
        return (only_syn(flow), Rule::SynWithoutAck);
    }
    // Who spoke first means something only at the start of a connection, and only if every packet was seen.
    let from_the_start = !is_sampled(flow) && whole_flags(flow).is_none_or(|flags| flags & tcp::SYN != 0);
    if let Some(partner) = partner.filter(|partner| from_the_start && partner.sensor == flow.sensor)
        && millis(flow.start) != millis(partner.start)
    {
        return (flow.start < partner.start, Rule::EarlierStart);
    }

    let (source_port, target_port) = (flow.src_port.unwrap_or(u16::MAX), flow.dst_port.unwrap_or(u16::MAX));
    let serves = |address, port: u16| {
        // An old client's ephemeral range overlaps registered services, so a privileged port outranks those.
        let learned = port < DYNAMIC && known(flow.site, address, flow.proto, port);
        (port < 1024, learned, is_well_known(port))
    };
    let (source, target) = (serves(flow.src_ip, source_port), serves(flow.dst_ip, target_port));
    if source != target {
        return (target > source, Rule::KnownService);
    }
    // With equal ports, as in NTP and ICMP, the half that ended first was the question.
    let source_is_client = if source_port == target_port { partner.is_none() } else { source_port > target_port };
    (source_is_client, Rule::PortOrder)
}
