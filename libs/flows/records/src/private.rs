use std::net::IpAddr;

/// Whether no host on the Internet can have this address: RFC 1918's ranges, IPv6's unique local ones, and RFC 6598's
/// shared range 100.64.0.0/10, which overlay networks and cloud clusters give to their hosts.
#[inline]
pub fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => v4.is_private() || matches!(v4.octets(), [100, 64..128, _, _]),
        IpAddr::V6(v6) => v6.is_unique_local(),
    }
}
