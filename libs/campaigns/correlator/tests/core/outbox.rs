use serde_json::{Value, json};
use spoor_correlator::{Correlator, FINDINGS, SOAR};

use crate::fixtures::*;

fn with_output_and_soar() -> Correlator {
    let soar = json!({ "url": "https://soar.example", "token": { "secretName": "soar", "key": "key" } });
    correlator(json!({
        "outputs": [{ "name": "siem", "type": "syslog", "url": "" }],
        "containment": { "mode": "automatic", "soar": soar, "minScore": 0, "minSeverity": "medium" },
    }))
}

fn hosts(alerts: &[Value]) -> Vec<&str> {
    alerts.iter().map(|alert| alert["hosts"][0].as_str().unwrap()).collect()
}

#[test]
fn tenants_that_see_the_same_traffic_share_no_id() {
    let mut ids = Vec::new();
    for namespace in [None, Some("east"), Some("west")] {
        let mut correlator = with_output_and_soar().in_namespace(namespace.map(str::to_owned));
        let alert = correlator.apply(&[finding(0, "10.0.0.1", "beacon", SERVER)], None).unwrap().remove(0);
        assert_eq!(alert.message_id(), format!("{}-1", alert.id));
        let request = correlator.next_outbox_row(SOAR, START).unwrap().unwrap();
        let body: Value = serde_json::from_str(&request.body).unwrap();
        assert_eq!((body["id"].as_str(), body["namespace"].as_str()), (Some(&*request.id), namespace));
        assert_eq!(alert.namespace.as_deref(), namespace);
        ids.extend([alert.id, request.id, correlator.send_test_alert(None, "ada").unwrap()]);
    }
    assert_eq!(ids.iter().collect::<std::collections::BTreeSet<_>>().len(), ids.len());
}

#[test]
fn a_finding_that_is_replayed_after_the_tenant_has_moved_counts_once() {
    let findings = [finding(0, "10.0.0.1", "scan", SERVER)];
    let mut correlator = correlator(json!({}));
    correlator.apply(&findings, None).unwrap();
    let mut correlator = correlator.in_namespace(Some("east".into()));
    let changes = correlator.change_count();
    assert!(correlator.apply(&findings, None).unwrap().is_empty());
    assert_eq!(correlator.change_count(), changes);
}

#[test]
fn rehearsed_alerts_go_out_once_and_rehearsed_requests_not_at_all() {
    let mut correlator = with_output_and_soar();
    let findings = [1, 2, 3].map(|n| finding(0, &format!("10.0.0.{n}"), "beacon", &format!("203.0.113.{n}")));
    for (known, new) in [(1, "10.0.0.1"), (2, "10.0.0.2")] {
        correlator.rehearse(|correlator| drop(correlator.apply(&findings[..known], None).unwrap())).unwrap();
        assert_eq!(hosts(&deliver(&mut correlator, "siem")), [new]);
    }
    assert!(correlator.campaigns().unwrap().is_empty() && deliver(&mut correlator, SOAR).is_empty());

    correlator.apply(&findings, None).unwrap();
    assert_eq!(hosts(&deliver(&mut correlator, "siem")), ["10.0.0.3"]);
    correlator.record_deliveries().unwrap();
    assert_eq!(correlator.outbox_counts().unwrap().into_keys().collect::<Vec<_>>(), [SOAR]);
}

#[test]
fn a_row_set_aside_under_a_clock_that_ran_ahead_is_due() {
    let mut correlator = with_output_and_soar();
    correlator.apply(&[finding(0, "10.0.0.1", "beacon", SERVER)], None).unwrap();
    let row = correlator.next_outbox_row("siem", START).unwrap().unwrap();
    correlator.set_clock(hours(9000)).unwrap();
    correlator.set_aside(&row, 30).unwrap();
    assert!(deliver_at(&mut correlator, "siem", hours(9000)).is_empty());
    assert_eq!(deliver(&mut correlator, "siem").len(), 1);
}

#[test]
fn only_what_is_set_aside_can_be_discarded() {
    let mut correlator = with_output_and_soar();
    correlator.send_test_alert(None, "ada").unwrap();
    for _ in 0..2 {
        correlator.set_finding_aside("not JSON").unwrap();
    }
    let [message] = correlator.set_aside_messages().unwrap().try_into().unwrap();
    assert_eq!([&message.destination, &message.text], [FINDINGS, "not JSON"]);
    assert!(correlator.discard_set_aside(message.number - 1, "ada").is_err());
    correlator.discard_set_aside(message.number, "ada").unwrap();
    assert!(correlator.set_aside_counts().unwrap().is_empty());
}
