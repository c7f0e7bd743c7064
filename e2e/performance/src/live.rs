//! The services at the highest rate, and at the usual one.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use spoor_detector::STEP_SECONDS;
use spoor_ingest::live::now;
use spoor_records::Flow;
use spoor_simulator::Export;

use crate::{
    environment::setting,
    output::row,
    tenant::{Tenant, load},
    traffic::{AVERAGE_HOSTS, endless, office},
};

/// A tenant of 2,400 noisy desktops that has seen half of a morning's flows, and the other half.
pub fn at_work(export: Export) -> (Tenant, Vec<Flow>) {
    let mut flows: Vec<Flow> = office(AVERAGE_HOSTS, 1.0, 6.0, export).flows().collect();
    let (mut tenant, rest) = (Tenant::start(), flows.split_off(flows.len() / 2));
    tenant.teach(&flows);
    (tenant, rest)
}

/// One whole step, which has one sweep and a checkpoint in it, unless `SPOOR_SECONDS` cuts it short.
pub fn window_seconds() -> u64 {
    setting("SPOOR_SECONDS", STEP_SECONDS.unsigned_abs())
}

/// Waits until the graph has `flows` in all, or has stopped taking more. Returns how many it has, and since when.
pub fn drain(tenant: &Tenant, flows: u64) -> (u64, Instant) {
    let (mut seen, mut since) = (0, Instant::now());
    while seen < flows && since.elapsed() < Duration::from_secs(10) {
        let latest = tenant.status().flows;
        if latest > seen {
            (seen, since) = (latest, Instant::now());
        }
        sleep(Duration::from_millis(20));
    }
    (seen, since)
}

pub fn udp() {
    let (mut tenant, flows) = at_work(Export::Log);
    let (rate, seconds) = (setting("SPOOR_RATE", 1_000_000), window_seconds().min(60));
    let before = tenant.cpu_seconds();
    let span = tenant.sender.stream(endless(&flows), rate, seconds, |_| {});
    let (sent, (shares, _)) = (Instant::now(), load(&tenant, &before, span));
    let (seen, finished) = drain(&tenant, tenant.sender.sent);
    let measured = format!(
        "{:.2} M flows/s for {seconds} s, {} lost, and the graph {:.1} s behind at the end. Of a core: {shares}",
        (rate * seconds) as f64 / span.as_secs_f64() / 1e6,
        tenant.sender.sent - seen,
        (finished - sent).as_secs_f64(),
    );
    row(&[
        "UDP to ingest, JetStream, graph and inference, 2,400 hosts",
        "1 M flows/s for a minute, no loss",
        &measured,
    ]);
}

/// By the wall clock, with its ticks, as a tenant runs by default.
pub fn average_tenant() {
    let (mut tenant, flows) = at_work(Export::Log);
    tenant.stop("ingest");
    tenant.launch("ingest", "{}");
    let mut flows = endless(&flows);
    // The jump to the present closes a step, which is no part of the measurement.
    tenant.sender.event_time = now();
    tenant.sender.stream(&mut flows, 200, 10, |_| {});
    let before = tenant.cpu_seconds();
    let span = tenant.sender.stream(flows, 200, window_seconds(), |_| {});
    let (shares, total) = load(&tenant, &before, span);
    assert_eq!(drain(&tenant, tenant.sender.sent).0, tenant.sender.sent);
    let measured = format!("{total:.2}% over {} s: {shares}", span.as_secs());
    row(&["An average tenant, live, all four services", "2% of a core", &measured]);
}
