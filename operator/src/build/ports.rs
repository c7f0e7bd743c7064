//! The ports on which a tenant's pods listen.

pub const TCP: &str = "TCP";
pub const UDP: &str = "UDP";

/// Probes, `/status` and metrics, in every pod.
pub const MONITOR: u16 = spoor_process::MONITOR_PORT;
/// Each takes any flow protocol. The names say only what is customary.
pub const FLOWS: [(&str, u16); 3] = [("netflow", 2055), ("ipfix", 4739), ("sflow", 6343)];
pub const HTTP_INPUT: u16 = 8080;
pub const INFERENCE: u16 = spoor_grpc::PORT;
/// The API and the console.
pub const API: u16 = 8480;
