use std::convert::Infallible;

use serde_json::json;
use spoor_correlator::{Correlator, DetectorVerdicts, GRAPH};
use spoor_findings::{Verdict, question::Answer};

use crate::fixtures::*;

/// Raises a campaign on a host of its own, and returns its id.
fn raise(correlator: &mut Correlator, hour: i64, number: usize) -> String {
    let client = format!("10.0.{}.{}", number / 200, number % 200);
    correlator.apply(&[finding(hour, &client, "scan", "10.9.9.9")], None).unwrap().remove(0).id
}

fn ask(correlator: &Correlator, detector: &FakeDetector) -> DetectorVerdicts {
    let check = correlator.begin_verdict_check().unwrap().unwrap();
    check.ask(|question| Ok::<_, Infallible>(detector.answer(question))).unwrap().unwrap()
}

#[test]
fn judging_or_undoing_a_campaign_withdraws_the_verdicts_of_those_merged_into_it() {
    for judgement in [None, CONFIRMED, DISMISSED] {
        let (mut correlator, mut detector) = (correlator(json!({})), FakeDetector::default());
        let older = raise(&mut correlator, 0, 1);
        let newer = raise(&mut correlator, 1, 2);
        let verdict = correlator.judge(&newer, CONFIRMED, "ada", "").unwrap();
        detector.receive(&mut correlator);
        correlator.apply(&[finding(2, "10.0.0.1", "lateral-movement", "10.0.0.2")], None).unwrap();
        assert_eq!(correlator.verdicts().unwrap(), [verdict]);

        correlator.judge(&newer, judgement, "ada", "").unwrap();
        assert_eq!(detector.receive(&mut correlator), [(newer, None), (older, judgement)]);
        assert_eq!(correlator.verdicts().unwrap(), detector.verdicts);
    }
}

#[test]
fn a_detector_gets_back_what_it_lost_and_loses_what_the_database_lacks() {
    let (mut correlator, mut detector) = (correlator(json!({})), FakeDetector::default());
    let [kept, changed, lost, undone] = [1, 2, 3, 4].map(|number| raise(&mut correlator, 0, number));
    for id in [&kept, &changed, &undone] {
        correlator.judge(id, CONFIRMED, "ada", "").unwrap();
    }
    detector.receive(&mut correlator);
    correlator.judge(&lost, DISMISSED, "ada", "").unwrap();
    correlator.judge(&changed, DISMISSED, "ada", "").unwrap();
    correlator.judge(&undone, None, "ada", "").unwrap();

    assert_eq!(correlator.reconcile_verdicts(|_| Answer::Verdicts(None)).unwrap(), []);
    assert_eq!(detector.reconcile(&mut correlator), [(undone, None), (lost, DISMISSED), (changed, DISMISSED)]);
    assert_eq!(detector.verdicts, correlator.verdicts().unwrap());
}

#[test]
fn a_new_database_adopts_nothing() {
    let stray = Verdict { judgement: CONFIRMED, ..Verdict::undo("stray".into()) };
    let mut detector = FakeDetector { verdicts: vec![stray] };
    assert_eq!(detector.reconcile(&mut correlator(json!({}))), [("stray".to_owned(), None)]);
}

#[test]
fn a_service_corrects_through_the_outbox_under_new_ids_and_only_when_no_verdict_waits() {
    let (mut correlator, detector) = (correlator(json!({})), FakeDetector::default());
    let id = raise(&mut correlator, 0, 1);
    let stale = ask(&correlator, &detector);
    correlator.judge(&id, DISMISSED, "ada", "").unwrap();
    assert!(correlator.begin_verdict_check().unwrap().is_none());
    assert_eq!(correlator.queue_verdict_corrections(&stale).unwrap(), 0);

    let mut message_ids = Vec::new();
    for _ in 0..3 {
        let lost = correlator.next_outbox_row(GRAPH, START).unwrap().unwrap();
        correlator.mark_delivered(&lost).unwrap();
        assert!(!message_ids.contains(&lost.id));
        message_ids.push(lost.id);
        let answers = ask(&correlator, &detector);
        assert_eq!(correlator.queue_verdict_corrections(&answers).unwrap(), 1);
    }
    let mut detector = detector;
    assert_eq!(detector.receive(&mut correlator), [(id, DISMISSED)]);
    let answers = ask(&correlator, &detector);
    assert_eq!(correlator.queue_verdict_corrections(&answers).unwrap(), 0);
}

#[test]
fn the_latest_verdicts_outlive_their_campaigns() {
    let mut correlator = correlator(json!({ "retentionDays": 20 }));
    let mut given = Vec::new();
    for number in 0..=Verdict::MAX_HELD {
        let id = raise(&mut correlator, 0, number);
        given.push(correlator.judge(&id, DISMISSED, "ada", "").unwrap());
    }
    crate::fixtures::run_through(&mut correlator, 0..41);
    raise(&mut correlator, 1000, 0);
    correlator.set_clock(hours(1000)).unwrap();
    correlator.prune().unwrap();
    assert_eq!(correlator.campaigns().unwrap().len(), 1);
    assert_eq!(correlator.verdicts().unwrap(), given[1..]);

    assert_eq!(correlator.judge(&given[1].id, None, "ada", "").unwrap(), Verdict::undo(given[1].id.clone()));
    assert_eq!(correlator.verdicts().unwrap(), given[2..]);
    assert!(correlator.judge(&given[1].id, None, "ada", "").is_err());
}
