use spoor_correlator::Subject;
use spoor_findings::{Judgement, RaisedBy, Stage};
use spoor_records::{Flow, Observation};
use spoor_simulator::{Export, Scenario};

use crate::tenant::{ENGINE, Office, Tenant, connection, named};

#[test]
fn three_dismissals_silence_a_recurring_pattern_but_not_an_intruder_and_can_be_undone() {
    let mut office = Office::new(5.0);
    let hosts = office.desktops.clone();
    // A licence client that each team points at its own server.
    for (team, &host) in (0..).zip(&hosts[..4]) {
        let from = if team < 3 { 51.0 } else { 76.0 };
        office.add((from, 120.0), 120.0, |_| connection(host, [198, 18, team, 7], 7070, 700, 500));
    }
    office.add((76.0, 120.0), 400.0, |_| connection(hosts[4], [203, 0, 113, 9], 443, 1500, 900));

    let mut tenant = Tenant::new();
    let alerts = tenant.observe(office.between(0.0, 75.0));
    assert_eq!(named(&alerts), hosts[..3].iter().copied().collect());
    alerts.iter().for_each(|alert| tenant.judge(&alert.id, Some(Judgement::FalsePositive)));
    assert_eq!(named(&tenant.fork().observe(office.between(75.0, 120.0))), [hosts[4]].into());

    alerts.iter().for_each(|alert| tenant.judge(&alert.id, None));
    assert!(named(&tenant.observe(office.between(75.0, 120.0))).contains(&hosts[3]));
}

#[test]
fn a_dismissal_that_would_hide_a_confirmed_intrusion_is_refused() {
    let mut office = Office::new(3.0);
    for (team, host) in (0..2).zip(office.desktops.clone()) {
        office.add((51.0, 70.0), 120.0, |_| connection(host, [198, 18, team, 7], 7070, 700, 500));
    }
    let mut tenant = Tenant::new();
    let alerts = tenant.observe(&office.flows);
    tenant.judge(&alerts[0].id, Some(Judgement::TruePositive));
    tenant.judge(&alerts[1].id, Some(Judgement::FalsePositive));
    assert_eq!(tenant.detector.status().refused_verdicts, [alerts[1].id.clone()]);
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
