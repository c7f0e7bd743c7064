use serde_json::json;
use spoor_correlator::Correlator;

use crate::fixtures::{SERVER, correlator, finding, hours};

/// Each day brings a campaign of its own, and more of one that never ends.
fn live(correlator: &mut Correlator, days: std::ops::Range<i64>) {
    for day in days {
        let (client, server) =
            (format!("10.1.{}.{}", day / 200, day % 200), format!("198.18.{}.{}", day / 200, day % 200));
        let endless = (0..8).map(|part| finding(24 * day + 3 * part, "10.0.0.1", "beacon", SERVER));
        let findings: Vec<_> = endless.chain([finding(24 * day, &client, "beacon", &server)]).collect();
        correlator.set_clock(hours(24 * day + 24)).unwrap();
        correlator.apply(&findings, None).unwrap();
        correlator.prune().unwrap();
    }
}

#[test]
fn the_database_stops_growing_once_it_is_as_old_as_its_retention() {
    let mut correlator = correlator(json!({ "retentionDays": 20 }));
    live(&mut correlator, 0..60);
    let (bytes, first) = (correlator.bytes_in_use().unwrap(), correlator.campaigns().unwrap()[0].id.clone());
    live(&mut correlator, 60..400);
    assert!(correlator.bytes_in_use().unwrap() < bytes * 5 / 4);
    assert_eq!(correlator.campaigns().unwrap().len(), 1 + 20);
    assert!(correlator.campaign(&first).is_ok());
}

#[test]
fn retention_shortens_to_fit_the_volume_but_spares_open_campaigns() {
    let mut correlator = correlator(json!({}));
    live(&mut correlator, 0..200);
    let half = correlator.bytes_in_use().unwrap() / 2;
    correlator.prune_to(half).unwrap();
    assert!(correlator.bytes_in_use().unwrap() <= half && correlator.campaigns().unwrap().len() > 50);
    correlator.prune_to(0).unwrap();
    assert_eq!(correlator.campaigns().unwrap().len(), 1 + 15);
}

#[test]
fn a_finding_from_a_clock_that_is_a_year_ahead_deletes_nothing() {
    let mut correlator = correlator(json!({ "retentionDays": 20 }));
    live(&mut correlator, 0..5);
    correlator.set_clock(hours(24 * 370)).unwrap();
    correlator.apply(&[finding(24 * 370, "10.0.0.9", "scan", SERVER)], None).unwrap();
    correlator.prune().unwrap();
    live(&mut correlator, 5..6);
    assert_eq!(correlator.campaigns().unwrap().len(), 1 + 6 + 1);
}

#[test]
fn a_clock_that_stays_years_ahead_counts_only_the_days_that_pass() {
    let mut correlator = correlator(json!({ "retentionDays": 20 }));
    // Nothing was pruned between this finding and the jump.
    let first = correlator.apply(&[finding(0, "10.0.0.9", "scan", "10.9.9.9")], None).unwrap().remove(0).id;
    live(&mut correlator, 730..745);
    assert!(correlator.campaign(&first).is_ok());
    live(&mut correlator, 745..752);
    assert!(correlator.campaign(&first).is_err());
    let trail = correlator.audit_trail(&Default::default()).unwrap().items;
    assert!(trail.iter().any(|entry| entry.actor == "retention"));
}
