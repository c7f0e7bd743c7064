//! Campaigns with very many victims.

use std::{collections::BTreeSet, net::IpAddr};

use rusqlite::Connection;
use serde_json::json;
use spoor_alerts::{Alert, News};
use spoor_correlator::{
    Correlator, DATABASE,
    policy::{MAX_ALERT_BYTES, MAX_ALERTS_IN_BATCH},
};
use spoor_findings::{Finding, Reason};
use spoor_settings::ContainmentAction;

use crate::fixtures::*;

fn address(victim: i64) -> String {
    format!("10.1.{}.{}", victim / 250, 1 + victim % 250)
}

fn at_second(second: i64, finding: Finding) -> Finding {
    Finding { time: START.plus_seconds(second), ..finding }
}

fn beacons(victims: std::ops::Range<i64>) -> Vec<Finding> {
    victims.map(|victim| at_second(victim, finding(0, &address(victim), "beacon", SERVER))).collect()
}

fn named(alerts: &[Alert]) -> BTreeSet<IpAddr> {
    alerts.iter().flat_map(|alert| alert.hosts.clone()).collect()
}

fn size(alert: &Alert) -> usize {
    serde_json::to_vec(alert).unwrap().len()
}

#[test]
fn every_victim_is_named_in_alerts_whose_size_grows_with_the_victims() {
    let [small, large] = [500, 2000].map(|victims| {
        let mut correlator = correlator(json!({}));
        let mut alerts = correlator.apply(&beacons(0..victims), None).unwrap();
        let first: Vec<usize> = alerts.iter().take(21).map(|alert| alert.hosts.len()).collect();
        assert_eq!(first, Vec::from_iter(1..=21), "a small campaign alerts at once, and whole");
        assert_eq!(correlator.campaign(&alerts[0].id).unwrap().alert.hosts.len() as i64, victims);

        correlator.send_waiting_alerts().unwrap();
        alerts.extend(correlator.take_alerts());
        assert_eq!(named(&alerts).len() as i64, victims);
        assert_eq!(alerts.last().unwrap().totals.unwrap().hosts as i64, victims);
        for (alert, revision) in alerts.iter().zip(1..) {
            assert!(alert.revision == revision && size(alert) <= MAX_ALERT_BYTES);
            let is_explained = |host: &IpAddr| alert.evidence.iter().any(|edge| edge.client.address == *host);
            assert!(alert.hosts.iter().all(is_explained));
        }
        alerts.iter().map(size).sum::<usize>()
    });
    assert!(large < 4 * small, "{small} bytes became {large}");
}

#[test]
fn a_burst_goes_out_by_the_clock_one_batch_a_minute() {
    let mut correlator = correlator(json!({}));
    let burst: Vec<_> = beacons(0..1500).into_iter().map(|finding| at_second(0, finding)).collect();
    let mut alerts = correlator.apply(&burst, None).unwrap();
    let mut counts = Vec::new();
    for second in [59, 60, 119, 120, 180] {
        correlator.set_clock(START.plus_seconds(second)).unwrap();
        correlator.send_due_alerts().unwrap();
        let batch = correlator.take_alerts();
        counts.push(batch.len());
        alerts.extend(batch);
    }
    assert_eq!((counts, named(&alerts).len()), (vec![0, MAX_ALERTS_IN_BATCH, 0, 12, 0], 1500));
}

#[test]
fn a_worm_that_swallows_older_campaigns_keeps_its_id_and_names_them_all() {
    let mut correlator = correlator(json!({}));
    let scans: Vec<_> = (100..300).map(|victim| finding(-1, &address(victim), "scan", "10.0.9.9")).collect();
    let scanners: BTreeSet<String> =
        correlator.apply(&scans, None).unwrap().into_iter().map(|alert| alert.id).collect();
    let mut alerts = correlator.apply(&beacons(0..300), None).unwrap();
    correlator.send_waiting_alerts().unwrap();
    alerts.extend(correlator.take_alerts());
    assert!(alerts.iter().all(|alert| alert.id == alerts[0].id));
    assert_eq!(alerts.iter().flat_map(|alert| alert.merged.clone()).collect::<BTreeSet<_>>(), scanners);
    assert!(scanners.iter().take(5).all(|id| correlator.campaign(id).unwrap().alert.id == alerts[0].id));
}

#[test]
fn an_output_that_a_worm_reaches_late_still_hears_of_every_victim() {
    let pager = json!({ "name": "pager", "type": "syslog", "url": "", "minSeverity": "critical" });
    let mut correlator = correlator(json!({ "outputs": [pager] }));
    correlator.apply(&beacons(0..200), None).unwrap();
    correlator.send_waiting_alerts().unwrap();
    assert!(deliver(&mut correlator, "pager").is_empty());
    correlator.apply(&[finding(1, &address(7), "bulk-exfiltration", SERVER)], None).unwrap();
    correlator.send_waiting_alerts().unwrap();
    let paged: Vec<Alert> = serde_json::from_value(deliver(&mut correlator, "pager").into()).unwrap();
    assert!(named(&paged).len() == 200 && paged.iter().all(|alert| alert.news == Some(News::Grew)));
}

#[test]
fn a_few_victims_with_much_evidence_fit_one_alert() {
    let mut correlator = correlator(json!({}));
    let reason = Reason { feature: "Rhythm".into(), observed: "x".repeat(900), usual: String::new(), weight: 1.0 };
    let mut findings = Vec::new();
    for (victim, server) in (0..10).flat_map(|victim| (0..20).map(move |server| (victim, server))) {
        let mut beacon = finding(server, &address(victim), "beacon", &format!("203.0.113.{server}"));
        beacon.evidence[0].reasons.push(reason.clone());
        findings.push(beacon);
    }
    findings.push(finding(30, &address(0), "bulk-exfiltration", SERVER));
    let last = correlator.apply(&findings, None).unwrap().pop().unwrap();
    assert!(size(&last) <= MAX_ALERT_BYTES && last.abridged && !last.partial && last.hosts.len() == 10);
    assert_eq!((last.evidence[0].reasons.len(), last.evidence.last().unwrap().time), (1, hours(30)));
    assert_eq!(correlator.campaign(&last.id).unwrap().alert.evidence.len(), 201);
}

#[test]
fn a_batch_that_cannot_be_saved_holds_up_no_other_finding() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join(DATABASE);
    let mut correlator = Correlator::open(&path, "acme").unwrap();
    correlator.apply(&beacons(0..30), None).unwrap();
    Connection::open(&path).unwrap().execute("UPDATE backlog SET body = '{}'", []).unwrap();
    assert_eq!(correlator.apply(&[finding(1, "10.0.0.1", "scan", "10.0.9.9")], None).unwrap().len(), 1);
}

#[test]
fn requests_and_actions_cover_the_peers_servers_and_users_that_a_campaign_does_not_show() {
    let mut correlator = correlator(json!({}));
    let logon =
        |victim| json!({ "type": "logon", "time": START, "host": address(victim), "user": format!("u{victim}") });
    for victim in 0..400 {
        send(&mut correlator, logon(victim));
    }
    let mut findings = beacons(0..400);
    for victim in 0..400 {
        let own_server = format!("45.1.{}.{}", victim / 250, 1 + victim % 250);
        findings.push(finding(1, &address(victim), "bulk-exfiltration", &own_server));
        findings.push(finding(1, &address(victim), "lateral-movement", &address((victim + 1) % 400)));
    }
    let id = correlator.apply(&findings, None).unwrap().remove(0).id;
    correlator.send_waiting_alerts().unwrap();
    let campaign = correlator.campaign(&id).unwrap();
    let count = |action| campaign.requests.iter().filter(|request| request.action == action).count();
    assert_eq!((count(ContainmentAction::BlockAddress), count(ContainmentAction::ResetCredential)), (401, 400));
    for (start, more) in [("Block", "396 more"), ("Reset the cred", "395 more"), ("Reset the pass", "395 more")] {
        let action = campaign.alert.actions.iter().find(|action| action.starts_with(start)).unwrap();
        assert!(action.contains(more), "{action}");
    }
}
