//! Ten million spoofed sources in one step, sent to a tenant at work.

use std::{net::Ipv4Addr, time::Instant};

use spoor_detector::STEP_SECONDS;
use spoor_records::{Flow, Time};
use spoor_simulator::Export;

use crate::{live::at_work, output::row, traffic::ending_at};

const SOURCES: u32 = 10_000_000;

pub fn spoofed_sources() {
    let (mut tenant, flows) = at_work(Export::Log);
    // A server answers each, so none can be dropped as a mere probe.
    let is_internal_lookup = |flow: &&Flow| {
        flow.dst_port == Some(53) && matches!(flow.dst_ip, std::net::IpAddr::V4(server) if server.is_private())
    };
    let lookup = *flows.iter().find(is_internal_lookup).unwrap();
    for (side, network) in [("outside", 0x5000_0000), ("inside", 0x0a00_0000)] {
        let (before, memory) = (tenant.status(), tenant.peak_mebibytes("graph"));
        let (begin, start) = (tenant.sender.event_time, Instant::now());
        // An odd multiplier visits each address of the /8 once.
        let source = |number: u32| Ipv4Addr::from_bits(network | number.wrapping_mul(2_654_435_761) & 0xff_ffff).into();
        tenant
            .feed((0..SOURCES).map(|n| ending_at(Flow { src_ip: source(n), ..lookup }, Time(begin.0 + i64::from(n)))));
        let seconds = start.elapsed().as_secs_f64();
        tenant.feed([ending_at(lookup, begin.plus_seconds(STEP_SECONDS))].into_iter());
        let after = tenant.status();
        let refused = after.dropped.iter().filter(|(reason, _)| reason.ends_with("_limit"));
        let refused: Vec<_> = refused.map(|(reason, count)| format!("{count} counted as `{reason}`. ")).collect();
        let measured = format!(
            "Taken in {seconds:.1} s. {}The graph's peak memory goes from {memory} to {} MiB. Hosts before and after the \
             step: {} and {}",
            refused.concat(),
            tenant.peak_mebibytes("graph"),
            before.hosts,
            after.hosts,
        );
        row(&[&format!("Ten million spoofed sources {side} the tenant's ranges"), &measured]);
    }
}
