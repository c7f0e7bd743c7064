//! What can be trusted in a record, given that its sensor may have seen only some of the packets.

use spoor_records::{Flow, proto};

pub(super) fn is_sampled(flow: &Flow) -> bool {
    flow.sampling_rate.is_some_and(|rate| rate > 1)
}

/// Flags that can be reasoned from. Sampling misses the handshake, and some exporters always write zero.
pub(super) fn whole_flags(flow: &Flow) -> Option<u8> {
    flow.tcp_flags.filter(|&flags| flow.proto == proto::TCP && flags != 0 && !is_sampled(flow))
}
