use serde_json::{Value, json};
use spoor_alerts::Alert;
use spoor_api::{QueueQuery, State};
use spoor_correlator::{Correlator, GRAPH, Notice, parse_events};
use spoor_findings::{
    Finding, Judgement, Verdict,
    question::{Answer, HeldVerdict, Question},
};
use spoor_records::{Host, Time};

pub const START: Time = Time(1_780_000_000 * Time::MICROS_PER_SECOND);
pub const SERVER: &str = "203.0.113.9";

pub fn hours(hours: i64) -> Time {
    START.plus_seconds(hours * 3600)
}

pub fn host(address: &str) -> Host {
    Host { site: 0, address: address.parse().unwrap() }
}

/// The id of the campaign that a finding of this id begins.
pub fn campaign_id(finding: &str) -> String {
    format!("{finding}-{:.8}", spoor_correlator::content_id("/acme"))
}

/// A finding on `client`, at an hour.
pub fn finding(hour: i64, client: &str, behaviour: &str, server: &str) -> Finding {
    let host = |address| json!({ "site": 0, "address": address });
    let evidence = json!({
        "time": hours(hour), "behaviour": behaviour, "technique": "T1071", "raised_by": "model",
        "description": format!("{client} did {behaviour}"), "client": host(client), "server": host(server),
        "server_names": [], "proto": 6, "port": 443, "shared_peer": false, "probability": 0.9, "attention": 0.5,
        "reasons": [], "flows": [],
    });
    let finding = json!({
        "id": format!("{hour}-{client}-{behaviour}"), "kind": "compromise", "time": hours(hour), "host": host(client),
        "score": 0.92, "evidence": [evidence], "edges": { "features": ["Period"], "rows": [[1.0]] },
    });
    serde_json::from_value(finding).unwrap()
}

pub fn correlator(settings: Value) -> Correlator {
    let mut correlator = Correlator::in_memory("acme").unwrap();
    correlator.set_clock(START).unwrap();
    correlator.configure(serde_json::from_value(settings).unwrap()).unwrap();
    correlator
}

pub fn send(correlator: &mut Correlator, events: Value) -> Vec<Alert> {
    let (events, receipt) = parse_events(events.to_string().as_bytes(), hours(1000), 100).unwrap();
    assert_eq!(receipt.problems, [""; 0]);
    correlator.take_events(&events).unwrap();
    correlator.take_alerts()
}

pub fn ids(correlator: &Correlator, state: State) -> Vec<String> {
    correlator
        .queue(&QueueQuery { state, ..QueueQuery::default() })
        .unwrap()
        .items
        .into_iter()
        .map(|item| item.id)
        .collect()
}

/// Empties one destination's queue, but for what is set aside.
pub fn deliver(correlator: &mut Correlator, destination: &str) -> Vec<Value> {
    deliver_at(correlator, destination, START)
}

pub fn deliver_at(correlator: &mut Correlator, destination: &str, now: Time) -> Vec<Value> {
    let mut bodies = Vec::new();
    while let Some(row) = correlator.next_outbox_row(destination, now).unwrap() {
        correlator.mark_delivered(&row).unwrap();
        bodies.push(serde_json::from_str(&row.body).unwrap());
    }
    bodies
}

/// Holds verdicts and answers questions about them as a detector does.
#[derive(Default)]
pub struct FakeDetector {
    pub verdicts: Vec<Verdict>,
}

impl FakeDetector {
    pub fn answer(&self, question: Question) -> Answer {
        let held = |verdict: &Verdict| HeldVerdict {
            id: verdict.id.clone(),
            fingerprint: verdict.fingerprint(),
            from_format_1: true,
        };
        match question {
            Question::Verdicts => Answer::Verdicts(Some(self.verdicts.iter().map(held).collect())),
            Question::Verdict(id) => Answer::Verdict(self.verdicts.iter().find(|verdict| verdict.id == id).cloned()),
            other => unreachable!("{other:?} is not about verdicts"),
        }
    }

    pub fn apply(&mut self, verdict: &Verdict) {
        self.verdicts.retain(|held| held.id != verdict.id);
        if verdict.judgement.is_some() {
            self.verdicts.push(verdict.clone());
        }
    }

    /// Applies what waits in the outbox. Returns each verdict's id and judgement.
    pub fn receive(&mut self, correlator: &mut Correlator) -> Vec<(String, Option<Judgement>)> {
        let mut received = Vec::new();
        for notice in deliver(correlator, GRAPH) {
            let Notice::Verdict(verdict) = serde_json::from_value(notice).unwrap() else { continue };
            self.apply(&verdict);
            received.push((verdict.id, verdict.judgement));
        }
        received
    }

    /// Applies the corrections, and checks that they leave nothing to correct. Returns each one's id and judgement.
    pub fn reconcile(&mut self, correlator: &mut Correlator) -> Vec<(String, Option<Judgement>)> {
        let corrections = correlator.reconcile_verdicts(|question| self.answer(question)).unwrap();
        for verdict in &corrections {
            self.apply(verdict);
        }
        assert_eq!(correlator.reconcile_verdicts(|question| self.answer(question)).unwrap(), []);
        corrections.into_iter().map(|verdict| (verdict.id, verdict.judgement)).collect()
    }
}

pub const CONFIRMED: Option<Judgement> = Some(Judgement::TruePositive);
pub const DISMISSED: Option<Judgement> = Some(Judgement::FalsePositive);

/// Spoor runs, and so prunes, on each of these days.
pub fn run_through(correlator: &mut Correlator, days: std::ops::Range<i64>) {
    for day in days {
        correlator.set_clock(hours(24 * day)).unwrap();
        correlator.prune().unwrap();
    }
}
