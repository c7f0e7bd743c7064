use serde_json::{Value, json};
use spoor_api::{Decision, PageQuery, State};
use spoor_correlator::{Correlator, SOAR, StoreError, parse_assets};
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
    assert!(correlator.decide(1, Decision::Approve, "ada").is_err());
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
    correlator.decide(1, Decision::Approve, "grace").unwrap();
    assert_eq!(correlator.audit_trail(&PageQuery::first(1)).unwrap().items[0].actor, "grace");
    assert_eq!(deliver(&mut correlator, SOAR)[0]["decided_by"], "grace");
    correlator.decide(2, Decision::Approve, "grace").unwrap();
    correlator.decide(3, Decision::Reject, "grace").unwrap();
    let id = ids(&correlator, State::Open).remove(0);
    correlator.judge(&id, Some(Judgement::FalsePositive), "grace", "").unwrap();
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

fn lease(hour: i64, host: &str, machine: &str) -> Value {
    json!({ "type": "lease", "time": hours(hour), "host": host, "machine": machine })
}

fn is_protected(correlator: &Correlator, address: &str) -> bool {
    correlator.host(spoor_records::Host { site: 0, address: address.parse().unwrap() }).unwrap().asset.protected
}

fn protect(correlator: &mut Correlator, table: &str) {
    correlator.upload_assets(parse_assets(format!("ip,protected,site\n{table}").as_bytes()).unwrap(), "ada").unwrap();
}

fn reconfigure(correlator: &mut Correlator, containment: Value) {
    let mut settings = json!({ "containment": containment });
    settings["containment"]["actions"] = json!(["isolate-host"]);
    correlator.configure(serde_json::from_value(settings).unwrap()).unwrap();
}

fn isolating(mode: &str) -> Correlator {
    intrusion(json!({ "containment": { "mode": mode, "actions": ["isolate-host"] } }))
}

#[test]
fn protection_follows_a_machine_whatever_the_order_of_its_leases_and_the_list() {
    let leases = [lease(0, "10.0.0.1", "dc"), lease(1, "10.0.0.7", "dc"), lease(2, "10.0.0.8", "dc")];
    for order in [[0, 1, 2], [2, 1, 0], [1, 2, 0]] {
        for list_comes_first in [true, false] {
            let mut correlator = correlator(json!({}));
            if list_comes_first {
                protect(&mut correlator, "10.0.0.1,yes");
            }
            send(&mut correlator, json!(order.map(|index| &leases[index])));
            protect(&mut correlator, "10.0.0.1,yes");
            assert!(is_protected(&correlator, "10.0.0.8"));

            send(&mut correlator, json!([lease(3, "10.0.0.7", "laptop"), lease(3, "10.0.0.1", "printer")]));
            assert!(is_protected(&correlator, "10.0.0.8") && !is_protected(&correlator, "10.0.0.7"));
            protect(&mut correlator, "10.0.0.1,no");
            assert!(!is_protected(&correlator, "10.0.0.8"));
        }
    }
}

#[test]
fn protecting_an_address_does_not_protect_those_who_had_it_before_its_holder() {
    let mut correlator = correlator(json!({}));
    send(&mut correlator, json!([lease(0, "10.0.0.1", "pc"), lease(1, "10.0.0.7", "pc"), lease(2, "10.0.0.1", "dc")]));
    protect(&mut correlator, "10.0.0.1,yes");
    assert!(!is_protected(&correlator, "10.0.0.7"));
}

#[test]
fn a_queued_isolation_is_withheld_when_a_protected_machine_takes_the_address() {
    let mut correlator = isolating("automatic");
    protect(&mut correlator, "10.0.9.1,yes");
    let row = correlator.next_outbox_row(SOAR, START).unwrap().unwrap();
    assert!(correlator.may_send_request(&row).unwrap());
    send(&mut correlator, json!([lease(0, "10.0.9.1", "dc"), lease(2, "10.0.0.1", "dc")]));
    assert!(!correlator.may_send_request(&row).unwrap());
    assert_eq!(states(&correlator), "10.0.0.1 protected, 10.0.0.2 approved");
}

#[test]
fn whoever_is_leased_a_victims_address_is_not_isolated_in_its_place() {
    let mut correlator = isolating("automatic");
    send(&mut correlator, json!([lease(-5, "10.0.0.1", "victim"), lease(2, "10.0.0.1", "bystander")]));
    correlator.apply(&[finding(3, "10.0.0.2", "beacon", SERVER)], None).unwrap();
    assert_eq!(states(&correlator), "10.0.0.1 cancelled, 10.0.0.2 approved");

    send(&mut correlator, lease(4, "10.0.0.1", "victim"));
    correlator.apply(&[finding(5, "10.0.0.2", "beacon", SERVER)], None).unwrap();
    assert_eq!(states(&correlator), "10.0.0.1 cancelled, 10.0.0.2 approved, 10.0.0.1 approved");
}

#[test]
fn a_victim_that_moves_to_a_used_address_is_isolated_there() {
    let mut correlator = isolating("approval");
    send(&mut correlator, json!([lease(-9, "10.0.0.7", "gone"), lease(-5, "10.0.0.1", "victim")]));
    send(&mut correlator, json!([lease(2, "10.0.0.7", "victim"), lease(3, "10.0.0.7", "victim")]));
    assert_eq!(states(&correlator), "10.0.0.1 cancelled, 10.0.0.2 pending, 10.0.0.7 pending");
}

#[test]
fn an_address_that_is_protected_at_any_site_is_not_blocked() {
    let mut correlator = intrusion(json!({ "containment": { "mode": "automatic", "actions": ["block-address"] } }));
    protect(&mut correlator, "203.0.113.9,yes,2");
    assert_eq!(states(&correlator), "203.0.113.9 protected");
    assert!(deliver(&mut correlator, SOAR).is_empty());
}

#[test]
fn a_spell_of_dry_run_empties_the_queue_and_leaves_its_requests_to_an_analyst() {
    let mut correlator = isolating("automatic");
    reconfigure(&mut correlator, json!({ "mode": "dry-run" }));
    assert_eq!(states(&correlator), "10.0.0.1 dry-run, 10.0.0.2 dry-run");
    assert!(matches!(correlator.decide(1, Decision::Retry, "ada"), Err(StoreError::Conflict(_))));
    reconfigure(&mut correlator, json!({ "mode": "automatic" }));
    assert_eq!(states(&correlator), "10.0.0.1 pending, 10.0.0.2 pending");
    assert!(deliver(&mut correlator, SOAR).is_empty());
}

#[test]
fn a_campaign_that_is_over_is_asked_again_only_by_an_analyst() {
    let mut correlator = isolating("dry-run");
    correlator.apply(&[finding(400, "10.0.5.5", "scan", "10.0.9.9")], None).unwrap();
    reconfigure(&mut correlator, json!({ "mode": "approval" }));
    correlator.decide(2, Decision::Retry, "ada").unwrap();
    assert_eq!(states(&correlator), "10.0.0.1 dry-run, 10.0.0.2 pending");
}

#[test]
fn a_refused_request_fails_and_lets_the_next_go_until_it_is_retried() {
    let mut correlator = isolating("automatic");
    let row = correlator.next_outbox_row(SOAR, START).unwrap().unwrap();
    correlator.note_request_failure(&row, "the server answered 503", false).unwrap();
    assert_eq!(states(&correlator), "10.0.0.1 approved, 10.0.0.2 approved");
    correlator.note_request_failure(&row, "the server answered 422", true).unwrap();
    assert_eq!(deliver(&mut correlator, SOAR).len(), 1);
    assert_eq!(states(&correlator), "10.0.0.1 failed, 10.0.0.2 sent");

    let retried = correlator.decide(1, Decision::Retry, "ada").unwrap();
    assert!(retried.problem.is_none() && retried.message_id() != row.id);
    assert!(correlator.decide(1, Decision::Retry, "grace").is_err(), "a second click must not send it twice");
    assert_eq!(deliver(&mut correlator, SOAR)[0]["decided_by"], "ada");
}

#[test]
fn a_command_without_settings_sends_only_what_an_analyst_confirmed() {
    let directory = tempfile::tempdir().unwrap();
    let open = || Correlator::open(&directory.path().join("campaigns"), "acme").unwrap();
    reconfigure(&mut open(), json!({ "mode": "automatic" }));
    let mut correlator = open();
    let findings = [(1, SERVER), (2, SERVER), (3, "198.51.100.1")];
    let findings = findings.map(|(host, server)| finding(0, &format!("10.0.0.{host}"), "beacon", server));
    let alone = correlator.apply(&findings, None).unwrap().pop().unwrap();
    correlator.judge(&alone.id, CONFIRMED, "spoor triage", "").unwrap();
    assert_eq!(states(&correlator), "10.0.0.1 pending, 10.0.0.2 pending, 10.0.0.3 approved");
}

#[test]
fn a_rejection_follows_its_machine_and_leaves_the_old_address_to_others() {
    let mut correlator = isolating("automatic");
    correlator.decide(1, Decision::Recall, "ada").unwrap();
    send(&mut correlator, json!([lease(-1, "10.0.0.1", "pc"), lease(2, "10.0.0.7", "pc"), lease(3, "10.0.0.8", "pc")]));
    correlator.apply(&[finding(4, "10.0.0.1", "beacon", SERVER)], None).unwrap();
    assert_eq!(states(&correlator), "10.0.0.8 rejected, 10.0.0.2 approved, 10.0.0.1 approved");
    correlator.decide(1, Decision::Retry, "ada").unwrap();
    assert_eq!(correlator.decide(1, Decision::Approve, "ada").unwrap().target, "10.0.0.8");
}

#[test]
fn a_split_sends_nothing_that_an_analyst_has_rejected_or_has_yet_to_decide() {
    for (is_rejected, state) in [(true, "rejected"), (false, "pending")] {
        let mut correlator = isolating("approval");
        if is_rejected {
            correlator.decide(2, Decision::Reject, "ada").unwrap();
        }
        // Each half is less severe than the whole.
        reconfigure(&mut correlator, json!({ "mode": "automatic", "minSeverity": "medium" }));
        let id = correlator.campaigns().unwrap().remove(0).id;
        let selection = spoor_api::HostSelection { hosts: vec!["10.0.0.2".parse().unwrap()], note: None };
        correlator.separate(&id, spoor_correlator::Separation::Split, &selection, "ada").unwrap();
        let states = states(&correlator);
        assert!(states.ends_with(&format!("10.0.0.2 {state}")) && !states.contains("approved"), "{states}");
    }
}

#[test]
fn a_request_that_waits_for_an_analyst_still_waits_after_a_move() {
    for successor in [vec![], vec![lease(2, "10.0.0.1", "bystander")]] {
        let mut correlator = isolating("approval");
        reconfigure(&mut correlator, json!({ "mode": "automatic" }));
        let leases = [vec![lease(-1, "10.0.0.1", "pc")], successor, vec![lease(3, "10.0.0.7", "pc")]];
        send(&mut correlator, json!(leases.concat()));
        assert_eq!(states(&correlator), "10.0.0.1 cancelled, 10.0.0.2 pending, 10.0.0.7 pending");
    }
}

#[test]
fn an_automatic_isolation_goes_ahead_at_the_new_address() {
    let mut correlator = isolating("automatic");
    send(&mut correlator, json!([lease(-1, "10.0.0.1", "pc"), lease(2, "10.0.0.7", "pc")]));
    assert_eq!(states(&correlator), "10.0.0.1 cancelled, 10.0.0.2 approved, 10.0.0.7 approved");
}

#[test]
fn an_address_that_has_changed_hands_leaves_the_actions_and_the_dry_run() {
    let mut correlator = isolating("dry-run");
    send(&mut correlator, json!([lease(-5, "10.0.0.1", "victim"), lease(2, "10.0.0.1", "bystander")]));
    let actions = correlator.campaigns().unwrap().remove(0).actions;
    assert!(actions[0].starts_with("Isolate 10.0.0.2 and capture"), "{actions:?}");
    assert!(actions[1].starts_with("Find the machine that had 10.0.0.1 "), "{actions:?}");
    correlator.apply(&[finding(3, "10.0.0.2", "beacon", SERVER)], None).unwrap();
    assert_eq!(states(&correlator), "10.0.0.1 cancelled, 10.0.0.2 dry-run");
}

#[test]
fn an_approver_is_not_credited_with_a_protection() {
    let mut correlator = isolating("approval");
    correlator.decide(1, Decision::Approve, "grace").unwrap();
    protect(&mut correlator, "10.0.0.1,yes");
    let refusal = correlator.decide(1, Decision::Recall, "ada").unwrap_err().to_string();
    assert!(refusal.contains("which is protected; nothing"), "{refusal}");
}

#[test]
fn a_refusal_is_a_problem_until_its_request_is_dealt_with() {
    let mut correlator = isolating("automatic");
    let row = correlator.next_outbox_row(SOAR, START).unwrap().unwrap();
    correlator.note_request_failure(&row, "no such device", true).unwrap();
    deliver(&mut correlator, SOAR);
    assert_eq!(correlator.soar_problem().unwrap().unwrap(), "the SOAR has not taken request 1: no such device");
    correlator.decide(1, Decision::Recall, "ada").unwrap();
    assert_eq!(correlator.soar_problem().unwrap(), None);
}

#[test]
fn discarding_a_requests_message_recalls_the_request() {
    let mut correlator = isolating("automatic");
    let row = correlator.next_outbox_row(SOAR, START).unwrap().unwrap();
    correlator.set_aside(&row, 30).unwrap();
    let number = correlator.set_aside_messages().unwrap()[0].number;
    correlator.discard_set_aside(number, "ada").unwrap();
    assert_eq!(states(&correlator), "10.0.0.1 rejected, 10.0.0.2 approved");
}
