use std::net::IpAddr;

use spoor_findings::question::{Answer, Question};
use spoor_model::features::{EdgeFeature, HostFeature};
use spoor_records::{Flow, Host};
use spoor_settings::DetectionSettings;

use crate::tenant::{SERVER, Sight, Tenant, connection, host, peer, second};

const REAL: u32 = 50;
const SPOOFED: u32 = 150_000;

fn work(step: u32) -> impl Iterator<Item = Flow> {
    (0..REAL).map(move |number| connection(f64::from(300 * step + number), host(number), SERVER, 445))
}

fn flood(step: u32, source: fn(u32) -> IpAddr) -> impl Iterator<Item = Flow> {
    (0..SPOOFED)
        .map(move |number| connection(f64::from(300 * step + 100), source(1000 + SPOOFED * step + number), SERVER, 445))
}

fn knows(tenant: &Tenant, address: IpAddr) -> bool {
    matches!(tenant.detector.state().answer(&Question::Host(Host { site: 0, address })), Answer::Host(Some(_)))
}

/// What the model sees of the real clients once the flood is over. The tenant really was busier, so that is left out.
fn aftermath(source: Option<fn(u32) -> IpAddr>) -> (Tenant, Vec<f32>) {
    let mut tenant = Tenant::new(Default::default());
    for step in 0..5 {
        tenant.observe(work(step));
        tenant.observe(source.filter(|_| (2..4).contains(&step)).into_iter().flat_map(|source| flood(step, source)));
        tenant.restart();
    }
    tenant.tick(second(1500.0));
    let is_last = |sight: &&mut Sight| sight.time == second(1500.0) && sight.host != SERVER;
    let seen = tenant.sights.0.iter_mut().filter(is_last).flat_map(|sight| {
        sight.features[HostFeature::TenantBusy as usize] = 0.0;
        assert_eq!(sight.edges.len(), EdgeFeature::COUNT);
        [&sight.features[..], &sight.edges].concat()
    });
    let seen = seen.collect();
    (tenant, seen)
}

#[test]
fn spoofed_sources_are_neither_scored_nor_kept_and_leave_the_real_hosts_as_they_were() {
    let (calm, expected) = aftermath(None);
    assert_eq!(expected.len(), REAL as usize * (HostFeature::COUNT + EdgeFeature::COUNT));
    for (source, refused) in [(peer as fn(u32) -> IpAddr, 0), (host, 2 * u64::from(SPOOFED) - 65_536)] {
        let (tenant, seen) = aftermath(Some(source));
        let size = |tenant: &Tenant| (tenant.detector.status().hosts, tenant.detector.status().edges);
        assert_eq!((size(&tenant), tenant.dropped("newcomer_limit")), (size(&calm), refused));
        assert!(tenant.sights.0.len() < calm.sights.0.len() + 200, "{}", tenant.sights.0.len());
        let changed = seen.iter().zip(&expected).position(|(seen, expected)| (seen - expected).abs() > 1e-3);
        assert_eq!((seen.len(), changed), (expected.len(), None));
    }
}

#[test]
fn a_real_machine_joins_during_a_flood_and_any_does_after_it() {
    let mut tenant = Tenant::new(Default::default());
    let late_comer = |seconds| [connection(seconds, host(800), SERVER, 53)];
    tenant.observe(work(0).chain(late_comer(200.0)).chain(work(1)));
    for (number, spoofed) in flood(1, host).enumerate() {
        let real = (number > 100_000 && number % 5000 == 0)
            .then(|| connection(400.0 + number as f64 * 1e-6, host(900), SERVER, 53));
        tenant.observe(real.into_iter().chain([spoofed]));
    }
    tenant.observe(late_comer(500.0));
    tenant.observe(work(2).chain(work(3)).chain([connection(999.0, host(901), SERVER, 53)]));
    assert_eq!([900, 901, 1000 + SPOOFED].map(|number| knows(&tenant, host(number))), [true, true, false]);
}

#[test]
fn one_host_cannot_fill_the_graph() {
    let mut tenant = Tenant::new(Default::default());
    tenant.observe((0..250_000).map(|number| connection(1.0, host(0), peer(number), 443)));
    tenant.observe([connection(2.0, host(1), peer(300_000), 443), connection(3.0, host(0), peer(0), 443)]);
    assert_eq!((tenant.detector.status().edges, tenant.dropped("fan_out_limit")), (200_001, 50_000));
}

#[test]
fn peers_that_were_seen_once_make_room_when_there_is_none() {
    let mut tenant = Tenant::new(DetectionSettings { max_nodes: 100, ..Default::default() });
    let visit = |seconds, number| connection(seconds, host(0), peer(number), 443);
    tenant.observe((0..120).map(|number| visit(1.0, number)).chain([visit(400.0, 0), visit(4000.0, 0)]));
    tenant.observe([visit(4300.0, 500)]);
    assert_eq!((tenant.detector.status().edges, tenant.dropped("node_limit")), (2, 20));
}
