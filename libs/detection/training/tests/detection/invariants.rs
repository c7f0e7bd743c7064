use std::{net::IpAddr, sync::LazyLock};

use spoor_alerts::{Alert, News};
use spoor_correlator::Correlator;
use spoor_detector::{CheckpointError, Detector};
use spoor_engine::Engine;
use spoor_model::{Model, Shape};
use spoor_records::{Flow, Observation};
use spoor_settings::DetectionSettings;
use spoor_simulator::{Export, Scenario};

use crate::tenant::{ENGINE, Tenant, detect};

static RUN: LazyLock<(Vec<Flow>, Vec<Alert>)> = LazyLock::new(|| {
    let mut flows: Vec<Flow> =
        Scenario::MixedCampaigns { workstations: 90, days: 5.0, export: Export::NetFlow }.run(3).flows().collect();
    flows.sort_by(Flow::event_order);
    let alerts = detect(&flows);
    assert!(alerts.len() > 3);
    (flows, alerts)
});

#[test]
fn cutting_the_input_short_never_changes_an_earlier_alert() {
    let (flows, alerts) = &*RUN;
    for tenths in [5, 7, 9] {
        let kept = &flows[..flows.len() * tenths / 10];
        let earlier = |alerts: &[Alert]| {
            // An alert of new figures bears the time of the one that it revises, and not that of its flows.
            let accusing = alerts.iter().filter(|alert| alert.news != Some(News::Traffic));
            accusing.filter(|alert| alert.time < kept[kept.len() - 1].end()).cloned().collect::<Vec<_>>()
        };
        assert_eq!(earlier(&detect(kept)), earlier(alerts));
    }
}

#[test]
fn slices_ticks_and_restarts_change_nothing() {
    let (flows, alerts) = &*RUN;
    let mut tenant = Tenant::new();
    for (index, slice) in flows.chunks(997).enumerate() {
        tenant.detector.observe(&Observation::Tick(slice[0].end()), &*ENGINE, &mut tenant.findings).unwrap();
        tenant.detector.observe(&Observation::Flows(slice.into()), &*ENGINE, &mut tenant.findings).unwrap();
        if index % 40 == 0 {
            tenant.detector = tenant.fork().detector;
        }
    }
    assert_eq!(&tenant.finish(), alerts);
}

/// On a processor without bf16 this compares `f32` with itself.
#[test]
fn bf16_sweeps_name_the_same_hosts_and_stages() {
    let found = |engine: &Engine| {
        let (mut detector, mut findings) =
            (Detector::new(DetectionSettings::default(), engine.card().clone()), Vec::new());
        detector.observe(&Observation::Flows(RUN.0[..].into()), engine, &mut findings).unwrap();
        detector.finish(engine, &mut findings).unwrap();
        let alerts = Correlator::in_memory("test").unwrap().apply(&findings, None).unwrap();
        alerts.into_iter().map(|alert| (alert.hosts, alert.stages)).collect::<Vec<_>>()
    };
    let expected: Vec<_> = RUN.1.iter().map(|alert| (alert.hosts.clone(), alert.stages.clone())).collect();
    assert_eq!(found(&Engine::with_bf16(Model::shipped().unwrap(), true)), expected);
}

#[test]
fn renumbering_within_subnets_changes_only_the_addresses() {
    let (flows, alerts) = &*RUN;
    // Its own inverse. It reverses the order of subnets and of hosts, and keeps inside and outside apart.
    let renumber = |address: IpAddr| match address {
        IpAddr::V4(v4) if v4.octets()[0] == 10 => IpAddr::V4((v4.to_bits() ^ 0x00ff_ffff).into()),
        IpAddr::V4(v4) => IpAddr::V4((v4.to_bits() ^ 0x0000_ffff).into()),
        v6 => v6,
    };
    let mut moved: Vec<Flow> = flows
        .iter()
        .map(|flow| Flow { src_ip: renumber(flow.src_ip), dst_ip: renumber(flow.dst_ip), ..*flow })
        .collect();
    moved.sort_by(Flow::event_order);
    let gist = |alerts: &[Alert], map: &dyn Fn(IpAddr) -> IpAddr| {
        let gist = |alert: &Alert| {
            (
                alert.time,
                alert.hosts.iter().map(|&host| map(host)).collect::<Vec<_>>(),
                alert.stages.clone(),
                alert.score,
            )
        };
        alerts.iter().map(gist).collect::<Vec<_>>()
    };
    assert_eq!(gist(&detect(&moved), &renumber), gist(alerts, &|address| address));
}

#[test]
fn other_weights_keep_what_was_learned_and_a_damaged_checkpoint_is_refused() {
    let mut tenant = Tenant::new();
    tenant.observe(&RUN.0[..30_000]);
    let mut bytes = tenant.checkpoint();
    let card = Model::untrained(Shape { graph_width: 16, ..Shape::COMPACT }, 1).unwrap().card().clone();
    let restore = |mut bytes: &[u8]| {
        let state = spoor_detector::DetectorState::read(&mut bytes);
        state.map(|state| Detector::resume(state, DetectionSettings::default(), card.clone()))
    };
    assert_eq!(restore(&bytes).unwrap().status(), tenant.detector.status());

    assert!(matches!(restore(&bytes[..bytes.len() / 2]), Err(CheckpointError::Damaged)));
    bytes[500] ^= 1;
    assert!(matches!(restore(&bytes), Err(CheckpointError::Damaged)));
    bytes[8] = 9;
    assert!(matches!(restore(&bytes), Err(CheckpointError::Format(9))));
}

#[test]
fn idle_edges_are_pruned_and_old_nodes_forgotten_within_the_limits() {
    let flows = &RUN.0;
    let settings = DetectionSettings { idle_hours: 1, memory_days: 1, max_edges: 300, ..DetectionSettings::default() };
    let mut detector = Detector::new(settings, ENGINE.card().clone());
    detector.observe(&Observation::Flows(flows.into()), &*ENGINE, &mut Vec::new()).unwrap();
    let busy = detector.status();
    assert!(busy.edges <= 300 && busy.dropped["edge_limit"] > 0, "{busy:?}");

    let visitor = |day: i64| Flow {
        start: flows[flows.len() - 1].end().plus_seconds(day * 86_400),
        ..crate::tenant::connection([10, 250, 0, 1].into(), [203, 0, 113, 1], 443, 900, 900)
    };
    // The ten days before the first visit are an outage, which does not count towards forgetting.
    detector.observe(&Observation::Flows([10, 11].map(visitor).to_vec().into()), &*ENGINE, &mut Vec::new()).unwrap();
    assert!(detector.status().hosts > 50);
    detector.observe(&Observation::Flows((12..16).map(visitor).collect()), &*ENGINE, &mut Vec::new()).unwrap();
    assert_eq!((detector.status().hosts, detector.status().edges), (1, 1));
}
