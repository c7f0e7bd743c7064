//! Families of well-known services. The model sees the family, never the number.

use spoor_findings::question::Contact;
use spoor_model::features::EdgeFeature as F;
use spoor_records::proto;

/// Stands for every high port.
pub(crate) const DYNAMIC: u16 = Contact::FIRST_HIGH_PORT;

/// The port that identifies an edge: 0 for protocols without ports, and one value for the whole dynamic range.
pub fn service_port(protocol: u8, port: Option<u16>) -> u16 {
    if matches!(protocol, proto::ICMP | proto::ICMP6) { 0 } else { port.unwrap_or(0).min(DYNAMIC) }
}

/// The feature that stands for this port's family.
pub(crate) fn family(port: u16) -> F {
    match port {
        0 => F::NoPorts,
        80 | 443 => F::Web,
        3128 | 8000 | 8008 | 8080 | 8443 | 8888 => F::OtherWeb,
        53 | 853 => F::Dns,
        67 | 68 | 123 | 137 | 138 | 161 | 162 | 514 | 546 | 547 | 1900 | 3702 | 5351 | 5353 | 5355 => F::Housekeeping,
        25 | 110 | 143 | 465 | 587 | 993 | 995 => F::Mail,
        139 | 445 => F::Smb,
        3389 | 5900 => F::RemoteDesktop,
        5985 | 5986 => F::WinRm,
        135 => F::Rpc,
        22 | 23 => F::Shell,
        88 | 464 => F::Kerberos,
        389 | 636 | 3268 | 3269 => F::Directory,
        1433 | 1521 | 3306 | 5432 | 6379 | 9200 | 27017 => F::Database,
        // File transfer, VPNs, printing, telephony, and the push and messaging protocols that keep a connection alive.
        20
        | 21
        | 500
        | 515
        | 631
        | 873
        | 990
        | 1194
        | 1883
        | 1935
        | 2049
        | 3478..=3481
        | 4070
        | 4500
        | 5060
        | 5061
        | 5222
        | 5223
        | 5228..=5230
        | 5671
        | 5672
        | 5938
        | 7680
        | 8801
        | 8883
        | 9100
        | 19302..=19309 => F::KnownApplication,
        DYNAMIC.. => F::Dynamic,
        _ => F::Unassigned,
    }
}

pub(crate) fn is_well_known(port: u16) -> bool {
    !matches!(family(port), F::Unassigned | F::Dynamic | F::NoPorts)
}

/// Services through which one machine can run code on another.
pub(crate) fn is_administrative(port: u16) -> bool {
    matches!(family(port), F::Smb | F::RemoteDesktop | F::WinRm | F::Rpc | F::Shell)
}
