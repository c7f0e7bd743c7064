use serde_json::{Value, json};
use spoor_api::PageQuery;
use spoor_correlator::{Correlator, SOAR};
use spoor_findings::Judgement;
use spoor_text::name_of;

use crate::fixtures::*;

/// Two hosts that share a control server, with one user.
fn intrusion(settings: Value) -> Correlator {
    let mut correlator = correlator(settings);
    send(&mut correlator, json!({ "type": "logon", "time": START, "host": "10.0.0.1", "user": "CORP\\Ada" }));
    correlator.apply(&[finding(0, "10.0.0.1", "beacon", SERVER)], None).unwrap();
    assert_eq!(states(&correlator), "", "a medium campaign is not contained");
    correlator.apply(&[finding(1, "10.0.0.2", "beacon", SERVER)], None).unwrap();
    correlator
}

fn states(correlator: &Correlator) -> String {
    let requests = correlator.requests(&PageQuery::default()).unwrap().items.into_iter().rev();
    requests.map(|request| format!("{} {}", request.target, name_of(request.state))).collect::<Vec<_>>().join(", ")
}

#[test]
fn by_default_nothing_is_sent_and_nothing_can_be_approved() {
    let mut correlator = intrusion(json!({}));
    assert_eq!(states(&correlator), r"10.0.0.1 dry-run, 10.0.0.2 dry-run, 203.0.113.9 dry-run, corp\ada dry-run");
    assert!(correlator.decide(1, true, "ada").is_err());
    assert!(deliver(&mut correlator, SOAR).is_empty());
}

#[test]
fn automatic_spares_what_is_protected_and_stops_at_the_cap() {
    let mut correlator = intrusion(json!({
        "containment": { "mode": "automatic", "maxPerHour": 1, "protectedUsers": ["ada@corp.example"] },
        "assets": [{ "range": "10.0.0.0/31", "protected": true }, { "range": "10.0.0.1/32", "name": "dc" }],
    }));
    assert_eq!(deliver(&mut correlator, SOAR).len(), 1);
    assert_eq!(states(&correlator), r"10.0.0.1 protected, 10.0.0.2 sent, 203.0.113.9 pending, corp\ada protected");
}

#[test]
fn approval_is_audited_and_a_false_positive_recalls_what_has_not_left() {
    let mut correlator = intrusion(json!({ "containment": { "mode": "approval" } }));
    assert!(deliver(&mut correlator, SOAR).is_empty());
    correlator.decide(1, true, "grace").unwrap();
    assert_eq!(correlator.audit_trail(&PageQuery::first(1)).unwrap().items[0].actor, "grace");
    assert_eq!(deliver(&mut correlator, SOAR)[0]["decided_by"], "grace");
    correlator.decide(2, true, "grace").unwrap();
    correlator.decide(3, false, "grace").unwrap();
    correlator.judge("0-10.0.0.1-beacon", Some(Judgement::FalsePositive), "grace", "").unwrap();
    assert!(deliver(&mut correlator, SOAR).is_empty());
    assert_eq!(states(&correlator), r"10.0.0.1 sent, 10.0.0.2 cancelled, 203.0.113.9 rejected, corp\ada cancelled");
}

#[test]
fn a_campaign_and_its_isolation_follow_the_machine_to_its_new_address() {
    let mut correlator = intrusion(json!({ "containment": { "mode": "approval", "actions": ["isolate-host"] } }));
    let lease = |hour, host, mac| json!({ "type": "lease", "time": hours(hour), "host": host, "machine": mac });
    let alerts = send(
        &mut correlator,
        json!([lease(-1, "10.0.0.2", "AA:BB:CC:00:00:01"), lease(2, "10.0.0.7", "aabb.cc00.0001")]),
    );
    assert_eq!(json!(alerts[0].hosts), json!(["10.0.0.1", "10.0.0.7"]));
    assert_eq!(states(&correlator), "10.0.0.1 pending, 10.0.0.2 cancelled, 10.0.0.7 pending");
    let successor = correlator.apply(&[finding(3, "10.0.0.2", "scan", "10.0.9.9")], None).unwrap();
    assert_ne!(successor[0].id, alerts[0].id);
}
