use std::collections::BTreeSet;

use spoor_correlator::Subject;
use spoor_detector::{Identities, Snapshot, Watcher};
use spoor_findings::{FeatureRows, Finding, FindingKind, Judgement, RaisedBy, Stage, Verdict};
use spoor_model::{features::EdgeFeature, inference::Embedded};
use spoor_records::{Flow, Observation};
use spoor_simulator::{Export, Scenario};

use crate::tenant::{ENGINE, Office, Tenant, connection, named};

#[test]
fn a_dismissal_silences_its_destination_for_every_host_but_no_look_alike_and_can_be_undone() {
    let mut office = Office::new(5.0);
    let hosts = office.desktops.clone();
    let agent = |host| connection(host, [198, 18, 0, 7], 7070, 700, 500);
    office.add((51.0, 120.0), 60.0, |_| agent(hosts[0]));
    office.add((76.0, 120.0), 60.0, |_| agent(hosts[1]));
    office.add((76.0, 120.0), 60.0, |_| connection(hosts[2], [203, 0, 113, 9], 7070, 700, 500));

    let mut tenant = Tenant::new();
    let alerts = tenant.observe(office.between(0.0, 75.0));
    assert_eq!(named(&alerts), [hosts[0]].into());
    tenant.judge(&alerts[0].id, Some(Judgement::FalsePositive));
    assert_eq!(named(&tenant.fork().observe(office.between(75.0, 120.0))), [hosts[2]].into());

    tenant.judge(&alerts[0].id, None);
    assert!(named(&tenant.observe(office.between(75.0, 120.0))).contains(&hosts[1]));
}

#[test]
fn only_a_dismissal_that_would_hide_a_confirmed_intrusion_is_refused() {
    let mut office = Office::new(3.0);
    for (team, host) in (0..2).zip(office.desktops.clone()) {
        office.add((51.0, 70.0), 120.0, |_| connection(host, [198, 18, team, 7], 7070, 700, 500));
    }
    let mut tenant = Tenant::new();
    tenant.observe(&office.flows);
    let campaigns = tenant.correlator.campaigns().unwrap();
    tenant.judge(&campaigns[0].id, Some(Judgement::TruePositive));
    tenant.judge(&campaigns[1].id, Some(Judgement::FalsePositive));
    assert_eq!(tenant.detector.status().refused_verdicts, [""; 0]);

    let confirmation = tenant.correlator.verdicts().unwrap().remove(0);
    let contrary = Verdict { id: "contrary".into(), judgement: Some(Judgement::FalsePositive), ..confirmation };
    tenant.detector.state_mut().apply_verdicts(&[contrary]);
    assert_eq!(tenant.detector.status().refused_verdicts, ["contrary"]);
}

#[test]
fn a_confirmation_that_cannot_be_used_does_not_get_the_others_refused() {
    let mut office = Office::new(3.0);
    let host = office.desktops[0];
    office.add((51.0, 70.0), 120.0, |_| connection(host, [198, 18, 0, 7], 7070, 700, 500));
    let mut tenant = Tenant::new();
    let intrusion = tenant.observe(&office.flows).remove(0);
    tenant.judge(&intrusion.id, Some(Judgement::TruePositive));

    let mut browsing = OutboundWebEdges::default();
    let flows = Observation::Flows(office.between(0.0, 60.0).into());
    Tenant::new().detector.observe(&flows, &*ENGINE, &mut browsing).unwrap();
    let rows = browsing.0.iter().step_by(browsing.0.len() / Verdict::MAX_EDGES).map(Vec::as_slice);
    let edges = FeatureRows::new(EdgeFeature::NAMES, rows);
    let mistake = Verdict { judgement: Some(Judgement::TruePositive), edges, ..Verdict::undo("mistake".into()) };
    tenant.detector.state_mut().apply_verdicts(&[mistake]);
    assert_eq!(tenant.detector.status().refused_verdicts, ["mistake"]);
}

#[derive(Default)]
struct OutboundWebEdges(Vec<Vec<f32>>);

impl Watcher for OutboundWebEdges {
    fn finding(&mut self, _: Finding) {}

    fn embedded(&mut self, _: Identities, snapshot: &Snapshot, _: &Embedded) {
        let edge = snapshot.edge_row(0);
        if EdgeFeature::ToOutside.is_set(edge) && EdgeFeature::Web.is_set(edge) {
            self.0.push(edge.to_vec());
        }
    }
}

/// Spoor 0.1.0 made such review items, and they are still in its users' queues.
#[test]
fn dismissing_a_review_item_that_repeats_a_campaigns_edge_takes_nothing_from_the_campaign() {
    let mut office = Office::new(5.0);
    let hosts = office.desktops.clone();
    let beacon = |host| connection(host, [203, 0, 113, 9], 7070, 700, 500);
    office.add((51.0, 120.0), 120.0, |_| beacon(hosts[0]));
    office.add((76.0, 120.0), 120.0, |_| beacon(hosts[1]));
    let mut tenant = Tenant::new();
    let campaign = tenant.observe(office.between(0.0, 70.0)).remove(0);
    let dismissal = tenant.correlator.judge(&campaign.id, Some(Judgement::FalsePositive), "", "").unwrap();

    let (mut untouched, mut dismissed) = (tenant.fork(), tenant.fork());
    dismissed.detector.state_mut().apply_verdicts(&[Verdict { on_review_item: true, ..dismissal }]);
    let alerts = dismissed.observe(office.between(70.0, 120.0));
    untouched.observe(office.between(70.0, 120.0));
    assert_eq!(named(&alerts), [hosts[0], hosts[1]].into());
    assert!(dismissed.findings == untouched.findings);
}

#[test]
fn no_review_item_repeats_an_edge_that_is_evidence() {
    let mut reviews = 0;
    for seed in [3, 4] {
        let simulation = Scenario::LongIntrusion { workstations: 120, days: 8.0, export: Export::Log }.run(seed);
        let mut tenant = Tenant::new();
        tenant.observe(&Vec::from_iter(simulation.flows()));
        let mut evidence = BTreeSet::new();
        for finding in &tenant.findings {
            let mut edges = finding.evidence.iter().map(|edge| (edge.client, edge.server, edge.port));
            match finding.kind {
                FindingKind::Compromise => evidence.extend(edges),
                FindingKind::Review => assert!(edges.all(|edge| !evidence.contains(&edge)), "{finding:?}"),
                FindingKind::Update => {}
            }
            reviews += usize::from(finding.kind == FindingKind::Review);
        }
    }
    assert!(reviews > 0);
}

/// The simulator has nothing like it: a desktop that dumps a database, a piece at a time.
#[test]
fn confirming_a_behaviour_that_training_never_saw_finds_its_next_instance() {
    let mut office = Office::new(5.0);
    let hosts = office.desktops.clone();
    let dump = |index: u8, size| connection(hosts[usize::from(index)], [10, 250, index, 9], 3306, 9000, size);
    office.add((52.0, 62.0), 90.0, |_| dump(0, 300_000_000));
    office.add((54.0, 62.0), 50.0, |_| dump(1, 150_000_000));
    office.add((78.0, 88.0), 70.0, |_| dump(2, 220_000_000));

    let mut tenant = Tenant::new();
    tenant.observe(office.between(0.0, 75.0));
    let first_named = |mut tenant: Tenant| {
        tenant.observe(office.between(75.0, 120.0)).into_iter().find(|alert| alert.hosts.contains(&hosts[2]))
    };
    let untaught = first_named(tenant.fork());

    let items = tenant.correlator.triage().unwrap();
    let queued: Vec<_> = items.iter().filter(|item| item.evidence[0].port == Some(3306)).collect();
    assert!(queued.iter().any(|item| item.subject == Subject::Review), "{items:?}");
    queued.iter().for_each(|item| tenant.judge(&item.id, Some(Judgement::TruePositive)));

    let mut taught = tenant.fork();
    let alerts = taught.observe(office.between(75.0, 120.0));
    let found = alerts.iter().find(|alert| alert.hosts.contains(&hosts[2])).unwrap();
    assert_eq!(found.evidence[0].raised_by, RaisedBy::TunedModel);
    assert_eq!(untaught, None);
    assert!(named(&alerts).iter().all(|host| hosts[..3].contains(host)), "{alerts:?}");
}

#[test]
fn confirming_an_intrusion_accuses_no_host_that_only_hops_or_checks_in_as_well() {
    for seed in [3, 4] {
        let simulation = Scenario::LongIntrusion { workstations: 120, days: 8.0, export: Export::Log }.run(seed);
        let flows: Vec<Flow> = simulation.flows().collect();
        let (early, late) = flows.split_at(flows.len() / 2);
        let mut tenant = Tenant::new();
        let intrusion = tenant.observe(early).into_iter().max_by_key(|alert| alert.hosts.len()).unwrap();
        assert!(intrusion.stages.contains(&Stage::LateralMovement));
        let untaught = named(&tenant.fork().observe(late));
        tenant.judge(&intrusion.id, Some(Judgement::TruePositive));
        let mut accused = named(&tenant.fork().observe(late));
        accused.retain(|host| !untaught.contains(host) && !simulation.truth.campaigns[0].victims.contains_key(host));
        assert_eq!(accused, [].into(), "seed {seed}");
    }
}

#[test]
fn verdicts_outlast_a_backfill() {
    let mut office = Office::new(3.0);
    for (team, host) in (0..2).zip(office.desktops.clone()) {
        office.add((51.0, 70.0), 120.0, |_| connection(host, [198, 18, team, 7], 7070, 700, 500));
    }
    let mut learning = Tenant::new();
    learning.observe(office.between(40.0, 41.0));
    let mut tenant = Tenant::new();
    for alert in tenant.observe(&office.flows) {
        let verdict = tenant.correlator.judge(&alert.id, Some(Judgement::FalsePositive), "", "").unwrap();
        learning.detector.state_mut().apply_verdicts(&[verdict]);
    }
    assert_eq!(tenant.correlator.campaigns().unwrap().len(), 2);

    for flows in [office.between(0.0, 50.0), &[]] {
        learning.detector.observe(&Observation::Backfill(flows.into()), &*ENGINE, &mut Vec::new()).unwrap();
    }
    assert_eq!(learning.detector.status().flows, office.between(0.0, 50.0).len() as u64);
    assert_eq!(learning.observe(office.between(51.0, 72.0)), []);
}
