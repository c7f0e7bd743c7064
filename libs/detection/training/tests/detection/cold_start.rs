use spoor_findings::{FindingKind, Phase, Stage};
use spoor_records::{Count, Flow, Time, proto};

use crate::tenant::{Office, Tenant, connection, detect, named};

#[test]
fn a_clean_office_is_quiet_while_it_learns_and_after() {
    let (office, mut tenant) = (Office::new(4.0), Tenant::new());
    tenant.observe(office.between(0.0, 24.0));
    assert_eq!(tenant.detector.status().phase, Phase::Learning);
    tenant.observe(office.between(24.0, 96.0));
    assert_eq!(tenant.detector.status().phase, Phase::Detecting);
    assert_eq!(tenant.finish(), []);
}

#[test]
fn a_host_infected_before_onboarding_is_named_at_once_and_never_becomes_normal() {
    let mut office = Office::new(10.0);
    let victim = office.desktops[0];
    office.add((0.0, 240.0), 20.0, |_| connection(victim, [203, 0, 113, 9], 4455, 400, 300));
    let mut tenant = Tenant::new();
    assert_eq!(named(&tenant.observe(office.between(-1.0, 0.5))), [victim].into());

    tenant.observe(office.between(0.5, 240.0));
    let latest = tenant
        .findings
        .iter()
        .rfind(|finding| finding.host.address == victim && finding.kind != FindingKind::Update)
        .unwrap();
    assert!(latest.time > office.hour(200.0) && latest.kind == FindingKind::Compromise, "{latest:?}");
}

#[test]
fn exfiltration_that_ramps_up_over_a_week_is_found() {
    let mut office = Office::new(12.0);
    let victim = office.desktops[1];
    // A drive that everyone uses, so that only the volume can tell.
    for host in office.desktops.clone() {
        office.add((2.0, 288.0), 3.0 * 3600.0, |_| connection(host, [198, 51, 100, 7], 443, 90_000, 200_000));
    }
    office.add((96.0, 288.0), 1800.0, |hours| {
        connection(victim, [198, 51, 100, 7], 443, (20_000.0 * 1.8_f64.powf(hours / 24.0)) as u64, 4000)
    });
    let alerts = detect(&office.flows);
    assert!(
        alerts.iter().any(|alert| alert.hosts == [victim] && alert.stages.contains(&Stage::Exfiltration)),
        "{alerts:?}"
    );
}

#[test]
fn one_way_probes_from_the_internet_do_not_accuse_their_target() {
    let probe = |n: u16| Flow {
        start: Time(0).plus_seconds(20 * i64::from(n)),
        proto: proto::TCP,
        src_ip: [198, 18, (n >> 8) as u8, n as u8].into(),
        src_port: Some(2000 + n),
        dst_ip: [10, 0, 0, 1].into(),
        dst_port: Some(40_000 + n),
        src_bytes: Count::new(88),
        src_packets: Count::new(2),
        ..Flow::EMPTY
    };
    let mut tenant = Tenant::new();
    tenant.observe(&(0..1000).map(probe).collect::<Vec<_>>());
    assert_eq!(tenant.finish(), []);
    assert_eq!(tenant.detector.status().dropped["unprompted_from_outside"], 1000);
}
