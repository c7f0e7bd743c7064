//! A flow as the checkpoints of Spoor 0.1.0 hold it: these fields in this order, with no names. It never changes.

use std::net::IpAddr;

use serde::Deserialize;

use crate::{Count, Orientation, Time};

#[derive(Deserialize)]
pub struct Flow {
    start: Time,
    duration_micros: Count,
    proto: u8,
    src_ip: IpAddr,
    src_port: Option<u16>,
    dst_ip: IpAddr,
    dst_port: Option<u16>,
    src_bytes: Count,
    dst_bytes: Count,
    src_packets: Count,
    dst_packets: Count,
    sampling_rate: Option<u32>,
    tcp_flags: Option<u8>,
    orientation: Orientation,
    sensor: u32,
    site: u16,
}

impl From<Flow> for crate::Flow {
    #[allow(clippy::needless_update, reason = "a field that a later release adds is unknown")]
    fn from(old: Flow) -> Self {
        Self {
            start: old.start,
            duration_micros: old.duration_micros,
            proto: old.proto,
            src_ip: old.src_ip,
            src_port: old.src_port,
            dst_ip: old.dst_ip,
            dst_port: old.dst_port,
            src_bytes: old.src_bytes,
            dst_bytes: old.dst_bytes,
            src_packets: old.src_packets,
            dst_packets: old.dst_packets,
            sampling_rate: old.sampling_rate,
            tcp_flags: old.tcp_flags,
            orientation: old.orientation,
            sensor: old.sensor,
            site: old.site,
            ..Self::EMPTY
        }
    }
}
