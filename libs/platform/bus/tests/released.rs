//! What Spoor 0.1.0 sent through NATS, from `samples/`, and what a newer release might. These need no server.
#![cfg(test)]

use std::{cell::RefCell, collections::BTreeMap, fs::File, io::read_to_string};

use async_nats::HeaderMap;
use bytes::Bytes;
use data_encoding::BASE64;
use flate2::read::GzDecoder;
use serde::Serialize;
use serde_json::{Value, json};
use spoor_bus::{
    Delivery, FlowMessage, Position, format,
    question_codec::{self, Encoded},
};
use spoor_findings::{
    DetectorStatus,
    question::{Answer, BackfillOffer, Question},
};
use spoor_process::report::IngestReport;
use spoor_records::{Flow, FlowBatch, Observation, Time};

const POSITION: Position = Position { sequence: 1, stored_nanos: 1 };

fn sample(path: &str) -> String {
    let path = format!("{}/../../../samples/0.1.0/{path}", env!("CARGO_MANIFEST_DIR"));
    read_to_string(GzDecoder::new(File::open(path).unwrap())).unwrap()
}

fn json_lines(path: &str) -> Vec<Value> {
    sample(path).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn base64(text: &Value) -> Vec<u8> {
    BASE64.decode(text.as_str().unwrap().as_bytes()).unwrap()
}

fn encoded(message: &Value) -> Encoded {
    let mut headers = HeaderMap::new();
    for line in String::from_utf8(base64(&message["headers"])).unwrap().lines() {
        if let Some((name, value)) = line.split_once(": ") {
            headers.insert(name, value);
        }
    }
    Encoded { headers, payload: base64(&message["payload"]).into() }
}

fn deliveries(path: &str) -> Vec<Delivery> {
    let mut deliveries = Vec::new();
    for message in json_lines(path) {
        let Encoded { headers, payload } = encoded(&message);
        let subject = message["subject"].as_str().unwrap().into();
        deliveries.push(Delivery::new(subject, Some(&headers), payload, POSITION, 0));
    }
    deliveries
}

/// Whether `now` has every value of `then`. It may have more fields, which 0.1.0 ignores.
fn includes(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(name, value)| now.get(name).is_some_and(|now| includes(now, value)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| includes(now, then))
        }
        // The API widens some of its 32-bit numbers.
        (Value::Number(now), Value::Number(then)) if then.is_f64() => {
            now.as_f64().map(|number| number as f32) == then.as_f64().map(|number| number as f32)
        }
        _ => now == then,
    }
}

#[track_caller]
fn assert_includes(decoded: &impl Serialize, original: &Value) {
    let written = serde_json::to_value(decoded).unwrap();
    assert!(includes(&written, original), "{written}\nlacks some of\n{original}");
}

fn parse(payload: &[u8]) -> Value {
    serde_json::from_slice(payload).unwrap()
}

#[test]
fn every_message_of_the_flow_stream_opens_whole() {
    let mut printed = Vec::new();
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for delivery in deliveries("nats/FLOWS.jsonl.gz") {
        let mut print = |flows: &[Flow]| {
            for flow in flows {
                spoor_formats::logs::write_json_line(&mut printed, flow).unwrap();
            }
        };
        let kind = match FlowMessage::decode(&delivery).unwrap() {
            FlowMessage::Observation(Observation::Rewind(_)) => panic!("no message holds a rewind"),
            FlowMessage::Observation(Observation::Flows(flows)) => {
                print(&flows);
                "flows"
            }
            FlowMessage::Observation(Observation::Backfill(flows)) => {
                print(&flows);
                "backfill"
            }
            FlowMessage::Observation(Observation::Names(names)) => {
                assert_includes(&names, &parse(&delivery.payload));
                "names"
            }
            FlowMessage::Observation(Observation::Tick(time)) => {
                assert_includes(&time.0, &parse(&delivery.payload));
                "tick"
            }
            FlowMessage::Observation(Observation::Lease(lease)) => {
                assert_includes(&lease, &parse(&delivery.payload));
                "lease"
            }
            FlowMessage::Verdict(verdict) => {
                assert_includes(&verdict, &parse(&delivery.payload));
                "verdict"
            }
        };
        assert_eq!(delivery.id.is_some(), kind != "tick");
        *counts.entry(kind).or_default() += 1;
    }
    let expected = [("backfill", 2), ("flows", 37), ("lease", 1), ("names", 2), ("tick", 1), ("verdict", 4)];
    assert_eq!(counts, BTreeMap::from(expected));

    let printed = String::from_utf8(printed).unwrap();
    let recorded = sample("nats/decoded-flows.jsonl.gz");
    let mut printed: Vec<&str> = printed.lines().collect();
    let mut recorded: Vec<&str> = recorded.lines().collect();
    printed.sort_unstable();
    recorded.sort_unstable();
    assert_eq!(printed.len(), recorded.len());
    for (printed, recorded) in printed.iter().zip(recorded) {
        assert_eq!(*printed, recorded);
    }
}

#[test]
fn every_finding_opens_whole() {
    let deliveries = deliveries("nats/FINDINGS.jsonl.gz");
    assert!(!deliveries.is_empty());
    for delivery in deliveries {
        let finding = delivery.finding().unwrap();
        assert_eq!(delivery.id.as_ref(), Some(&finding.id));
        assert_includes(&finding, &parse(&delivery.payload));
    }
}

/// The recorded requests on this subject, each with its reply.
fn conversations(subject: &str) -> Vec<(Encoded, Encoded)> {
    let lines = json_lines("nats/questions.jsonl.gz");
    let on_subject = lines.iter().filter(|line| line["request"]["subject"] == subject);
    on_subject.map(|line| (encoded(&line["request"]), encoded(&line["reply"]))).collect()
}

/// The question that today's graph finds in a message, and its reply when the detector says what `answer` does.
fn ask(message: &Encoded, answer: impl Fn(&Question) -> Answer) -> (Option<Question>, Option<Encoded>) {
    let asked = RefCell::new(None);
    let reply = question_codec::reply(message, &|question| {
        asked.replace(Some(question.clone()));
        answer(question)
    });
    (asked.into_inner(), reply.unwrap())
}

#[test]
fn each_question_to_the_graph_is_understood_and_answered_in_the_recorded_bytes() {
    let api = parse(sample("services/api.json.gz").as_bytes());
    let conversations = conversations("_INBOX.graph.questions.correlation");
    assert_eq!(conversations.len(), 8);
    for (request, recorded_reply) in conversations {
        let recorded_answer = |question: &Question| question_codec::decode_answer(question, &recorded_reply).unwrap();
        let (question, reply) = ask(&request, recorded_answer);
        let question = question.unwrap();
        assert_eq!(reply.unwrap().payload, recorded_reply.payload);
        match (&question, recorded_answer(&question)) {
            (Question::Status, Answer::Status(status)) => assert_includes(&status, &api["status"]["detector"]),
            (Question::Host(host), Answer::Host(view)) => {
                let query = if host.site == 0 { String::new() } else { format!("?site={}", host.site) };
                assert_includes(&view, api[format!("hosts/{}{query}", host.address)].get("graph").unwrap());
            }
            (Question::Peers { since, after: None }, Answer::Peers(page)) => {
                assert!(*since < Time(0) && !page.more);
                assert_eq!(page.peers.len(), 157);
                assert!(page.peers.contains(&([203, 0, 113, 50].into(), vec!["listed.example".into()])));
            }
            (Question::Contacts(peers), Answer::Contacts(contacts)) => {
                assert_includes(&peers, &json!(["203.0.113.50"]));
                let contact =
                    json!({"host": {"address": "10.76.8.4"}, "peer": {"address": "203.0.113.50"}, "port": 443});
                assert_includes(&contacts, &json!([contact]));
            }
            other => panic!("{other:?} is not in the sample"),
        }

        let [original, copy] = question_codec::encode_question(&question).unwrap();
        // JSON has no time before the year -9999, so that is what "since ever" becomes.
        let question_bytes = match question {
            Question::Peers { since, after } => postcard::to_stdvec(&(2u8, since, after)).unwrap().into(),
            _ => request.payload,
        };
        assert_eq!(copy.payload, question_bytes);

        // Between two of today's services, the JSON is answered and the copy is not.
        assert!(ask(&copy, recorded_answer).1.is_none());
        let (understood, reply) = ask(&original, recorded_answer);
        assert_eq!(understood.as_ref(), Some(&question));
        assert_eq!(question_codec::decode_answer(&question, &reply.unwrap()).unwrap(), recorded_answer(&question));
    }
}

#[test]
fn the_answers_on_backfill_and_health_open_whole() {
    let [(_, offer)] = conversations("_INBOX.graph.questions.ingest").try_into().unwrap();
    assert_eq!(serde_json::from_slice::<BackfillOffer>(&offer.payload).unwrap(), BackfillOffer::Welcome);
    let [(_, health)] = conversations("_INBOX.ingest.questions.correlation").try_into().unwrap();
    let report: IngestReport = serde_json::from_slice(&health.payload).unwrap();
    assert_eq!(report.flows, 7629);
    assert_includes(&report, &parse(&health.payload));
}

#[test]
fn an_old_graph_is_asked_about_verdicts_again_later() {
    let (status_request, status_reply) = conversations("_INBOX.graph.questions.correlation").swap_remove(0);
    let [_, copy] = question_codec::encode_question(&Question::Verdicts).unwrap();
    assert_eq!(copy.payload, status_request.payload);
    assert_eq!(question_codec::decode_answer(&Question::Verdicts, &status_reply).unwrap(), Answer::Verdicts(None));
    // `Answer::Verdict(None)` would claim that the graph does not hold it.
    let error = question_codec::decode_answer(&Question::Verdict("a".into()), &status_reply).unwrap_err();
    assert!(error.to_string().contains("upgraded"), "{error}");
}

fn in_format(format: Option<u32>, payload: impl Into<Bytes>) -> Encoded {
    let mut headers = HeaderMap::new();
    if let Some(format) = format {
        headers.insert(format::HEADER, format.to_string());
    }
    Encoded { headers, payload: payload.into() }
}

#[test]
fn a_question_from_a_newer_release_is_declined_at_once() {
    let newer_format = in_format(Some(format::GRAPH_QUESTION + 1), r#""Status""#);
    let new_variant = in_format(Some(format::GRAPH_QUESTION), r#""Weather""#);
    for message in [newer_format, new_variant] {
        let (question, reply) = ask(&message, |_| Answer::Status(DetectorStatus::default()));
        assert_eq!((question, reply.unwrap().payload), (None, "null".into()));
    }
}

#[test]
fn only_a_newer_message_is_worth_waiting_for() {
    let mut newer_batch = FlowBatch::from_iter([&Flow::EMPTY]).into_bytes();
    newer_batch[0] += 1;
    let cases: [(&str, Option<u32>, &[u8], bool); 8] = [
        ("flows.tick", Some(99), b"1", true),
        ("flows.weather", Some(1), b"{}", true),
        ("flows.batch", None, &newer_batch, true),
        ("findings", Some(99), b"{}", true),
        ("flows.weather", None, b"{}", false),
        ("flows.tick", Some(1), b"noon", false),
        ("flows.batch", Some(1), &[1, 2, 3], false),
        ("findings", Some(1), b"{}", false),
    ];
    for (subject, format, payload, is_newer) in cases {
        let Encoded { headers, payload } = in_format(format, payload.to_vec());
        let delivery = Delivery::new(subject.into(), Some(&headers), payload, POSITION, 0);
        let error = match subject {
            "findings" => delivery.finding().unwrap_err(),
            _ => FlowMessage::decode(&delivery).unwrap_err(),
        };
        assert_eq!(error.is_newer(), is_newer, "{subject} in format {format:?}: {error}");
    }
}

#[test]
fn an_unknown_field_is_ignored() {
    let mut delivery = deliveries("nats/FINDINGS.jsonl.gz").swap_remove(0);
    let finding = delivery.finding().unwrap();
    delivery.payload = [br#"{"weather":"fine","#, &delivery.payload[1..]].concat().into();
    assert_eq!(delivery.finding().unwrap(), finding);
}
