use serde_json::{Value, json};
use spoor_api::{Rule, State};
use spoor_correlator::Correlator;

use crate::fixtures::*;

const SCANNER: &str = "10.0.4.20";

fn alarm(hour: i64) -> Value {
    json!({ "type": "endpoint", "time": hours(hour), "host": SCANNER, "description": "LSASS was read" })
}

fn with_suppressed_scanner() -> Correlator {
    let mut correlator = correlator(json!({}));
    let id = correlator.apply(&[finding(0, SCANNER, "scan", "10.0.9.9")], None).unwrap().remove(0).id;
    let rule = correlator.suggest_rules(&id).unwrap().items.remove(0);
    correlator.suppress(Rule { reason: "Our scanner".into(), ..rule }, "ada").unwrap();
    assert_eq!(ids(&correlator, State::Suppressed), [id]);
    correlator
}

#[test]
fn the_suggested_rule_hides_further_scans_and_nothing_else() {
    let mut correlator = with_suppressed_scanner();
    assert_eq!(correlator.suppressions()[0].covers(), "scan from 10.0.4.20 at site 0 to any peer on any port");
    assert_eq!(correlator.apply(&[finding(1, SCANNER, "scan", "10.0.9.10")], None).unwrap(), []);
    assert_eq!(correlator.apply(&[finding(2, SCANNER, "beacon", SERVER)], None).unwrap().len(), 1);

    assert_eq!(send(&mut with_suppressed_scanner(), alarm(1)).len(), 1);

    let mut elsewhere = finding(1, SCANNER, "scan", "10.0.9.9");
    elsewhere.host.site = 2;
    elsewhere.evidence[0].client.site = 2;
    assert_eq!(with_suppressed_scanner().apply(&[elsewhere], None).unwrap().len(), 1);
}

#[test]
fn the_suggestion_covers_what_the_campaign_keeps_no_sample_of_and_the_preview_stores_nothing() {
    let mut correlator = correlator(json!({}));
    let findings: Vec<_> = (0..30).map(|n| finding(n, SCANNER, "password-guessing", &format!("10.0.9.{n}"))).collect();
    let id = correlator.apply(&findings, None).unwrap().remove(0).id;
    let rules = correlator.suggest_rules(&id).unwrap().items;
    assert_eq!(rules.len(), 30);

    let changes = correlator.change_count();
    let counts = |rules: &[Rule]| {
        let preview = correlator.preview_rules(rules.to_vec()).unwrap();
        (preview.hidden.count, preview.partly_covered.count)
    };
    assert_eq!([counts(&rules), counts(&rules[..29])], [(1, 0), (0, 1)]);
    assert_eq!(correlator.change_count(), changes);
}

#[test]
fn a_rule_that_an_earlier_release_stored_still_covers_every_site_and_alarm() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("campaigns");
    drop(Correlator::open(&path, "acme").unwrap());
    let rule = json!({ "reason": "Lab", "expires": hours(9), "host": "10.0.4.20/32", "peer": null, "port": null });
    let body = json!({ "number": 0, "author": "ada", "rule": rule }).to_string();
    let insert = "INSERT INTO suppressions (expires, body) VALUES (?, ?)";
    rusqlite::Connection::open(&path).unwrap().execute(insert, (hours(9).0, body)).unwrap();

    let mut correlator = Correlator::open(&path, "acme").unwrap();
    correlator.set_clock(START).unwrap();
    let mut elsewhere = finding(1, SCANNER, "beacon", SERVER);
    elsewhere.host.site = 2;
    elsewhere.evidence[0].client.site = 2;
    assert_eq!(correlator.apply(&[finding(0, SCANNER, "scan", "10.0.9.9"), elsewhere], None).unwrap(), []);
    assert_eq!(send(&mut correlator, alarm(1)), []);
}

#[test]
fn a_rule_outlives_a_clock_that_was_a_year_ahead() {
    let mut correlator = with_suppressed_scanner();
    correlator.set_clock(hours(9000)).unwrap();
    assert_eq!((correlator.suppressions().len(), ids(&correlator, State::Open).len()), (0, 1));
    correlator.set_clock(hours(1)).unwrap();
    assert_eq!((correlator.suppressions().len(), ids(&correlator, State::Open).len()), (1, 0));
}
