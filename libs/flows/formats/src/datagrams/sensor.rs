//! What a flow says about the sensor that saw it.

use std::net::IpAddr;

/// Exporters write zero for a rate that they do not know.
#[inline]
pub(crate) fn sampling_rate(value: u64) -> Option<u32> {
    u32::try_from(value).ok().filter(|rate| *rate > 0)
}

/// Names an observation point, the same way in every replica and after every restart. Never zero, and always even, so
/// that the low bit is free for the direction.
pub(crate) fn sensor_id(address: IpAddr, domain: u32) -> u32 {
    let mut checksum = flate2::Crc::new();
    match address {
        IpAddr::V4(address) => checksum.update(&address.octets()),
        IpAddr::V6(address) => checksum.update(&address.octets()),
    }
    checksum.update(&domain.to_be_bytes());
    (checksum.sum() << 1).max(2)
}
