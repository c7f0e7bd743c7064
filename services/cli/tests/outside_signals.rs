//! Intelligence and leases against a real graph.
#![allow(clippy::unwrap_used)]

use serde_json::json;
use spoor_api::State;
use spoor_correlator::{Hunter, parse_events};
use spoor_detector::Detector;
use spoor_engine::Engine;
use spoor_findings::{
    Finding,
    question::{Answer, Question},
};
use spoor_intel::Loader;
use spoor_model::Model;
use spoor_pipeline::Pipeline;
use spoor_records::{Count, Flow, Host, Lease, Observation, Orientation, PeerName, Time};
use spoor_settings::DetectionSettings;

fn at(minute: i64) -> Time {
    Time(0).plus_seconds(1_780_000_000 + 60 * minute)
}

fn flow(minute: i64, client: &str, server: &str) -> Flow {
    let (some, proto, orientation) = (Count::new(900), 6, Orientation::SourceIsClient);
    let (src_ip, dst_ip, src_port, dst_port) =
        (client.parse().unwrap(), server.parse().unwrap(), Some(50_000), Some(443));
    let counted = Flow {
        src_bytes: some,
        dst_bytes: some,
        src_packets: Count::new(9),
        dst_packets: Count::new(9),
        ..Flow::EMPTY
    };
    Flow { start: at(minute), proto, src_ip, dst_ip, src_port, dst_port, orientation, ..counted }
}

fn pipeline(list: &str) -> Pipeline {
    let mut pipeline = Pipeline::new(DetectionSettings::default(), Model::shipped().unwrap(), "acme", None).unwrap();
    give(&mut pipeline, list);
    pipeline
}

fn give(pipeline: &mut Pipeline, list: &str) {
    let (mut loader, mut hunter) = (Loader::new(at(0), 70), Hunter::default());
    loader.add(list.as_bytes()).unwrap();
    hunter.set_source("list", loader.finish());
    pipeline.hunt_with(hunter);
}

#[test]
fn an_indicator_finds_a_contact_from_days_before_it_arrived() {
    let mut pipeline = pipeline("# empty");
    let later = (1..80).map(|hour| flow(60 * hour, "10.0.0.2", "198.51.100.1"));
    let flows: Vec<Flow> = [flow(0, "10.0.0.1", "203.0.113.9")].into_iter().chain(later).collect();
    pipeline.observe(&flows).unwrap();
    give(&mut pipeline, "203.0.113.0/24");
    let alerts = pipeline.finish().unwrap();
    let found = alerts.iter().find(|alert| !alert.signals.is_empty()).unwrap();
    assert_eq!(json!([found.hosts, found.stages]), json!([["10.0.0.1"], ["command-and-control"]]));
    give(&mut pipeline, "203.0.113.0/24");
    assert_eq!(pipeline.finish().unwrap(), []);
}

#[test]
fn names_match_but_popular_peers_shared_hosts_and_visitors_accuse_nobody() {
    let mut pipeline = pipeline("bad.example\n198.51.100.1\n198.51.100.2");
    let name =
        |address: &str, name: &str| PeerName { time: at(0), address: address.parse().unwrap(), name: name.into() };
    let names = vec![
        name("203.0.113.1", "c2.bad.example"),
        name("203.0.113.2", "bad.example"),
        name("203.0.113.2", "shop.example"),
    ];
    pipeline.schedule(names, Vec::new());
    let mut flows = vec![
        flow(0, "10.0.0.1", "203.0.113.1"),
        flow(0, "10.0.0.2", "203.0.113.2"),
        flow(0, "198.51.100.2", "10.0.0.3"),
    ];
    flows.extend((10..30).map(|host| flow(1, &format!("10.0.0.{host}"), "198.51.100.1")));
    flows.push(flow(30, "10.0.0.4", "10.0.0.5"));
    let alerts = [pipeline.observe(&flows).unwrap(), pipeline.finish().unwrap()].concat();
    assert_eq!(json!(alerts.iter().map(|alert| &alert.hosts).collect::<Vec<_>>()), json!([["10.0.0.1"]]));
    assert!(pipeline.correlator().counts().unwrap()[&State::Review] >= 2);
    let visited = pipeline.correlator().host(Host { site: 0, address: [10, 0, 0, 3].into() }).unwrap();
    assert_eq!((visited.signals.len(), visited.signals[0].confidence), (1, 0.0));
}

#[test]
fn a_listed_hash_makes_routine_activity_a_signal() {
    let hash = "ab".repeat(32);
    let mut pipeline = pipeline(&hash);
    let launch = |hash: &str| {
        let file = json!({ "hashes": [{ "algorithm_id": 3, "value": hash }] });
        json!({ "class_uid": 1007, "time": 1, "device": { "ip": "10.0.0.1" }, "process": { "file": file } })
    };
    let body = json!([launch(&hash.to_uppercase()), launch(&"cd".repeat(32))]).to_string();
    pipeline.take_events(parse_events(body.as_bytes(), at(0), 9).unwrap().0).unwrap();
    let signals = pipeline.correlator().host(Host { site: 0, address: [10, 0, 0, 1].into() }).unwrap().signals;
    assert_eq!((signals.len(), signals[0].confidence), (1, 0.7));
}

#[test]
fn machines_that_swap_addresses_keep_their_histories() {
    let model = Model::shipped().unwrap();
    let settings = DetectionSettings { memory_days: 1, ..DetectionSettings::default() };
    let (mut detector, engine) = (Detector::new(settings, model.card().clone()), Engine::new(model));
    let host = |address: &str| Host { site: 0, address: address.parse().unwrap() };
    let lease = |detector: &mut Detector, machine: &str, address| {
        let lease = Observation::Lease(Lease { machine: machine.into(), host: host(address) });
        detector.observe(&lease, &engine, &mut Vec::<Finding>::new()).unwrap();
    };
    let peers = |detector: &Detector, address| match detector.state().answer(&Question::Host(host(address))) {
        Answer::Host(Some(view)) => view.contacts.iter().map(|contact| contact.peer.to_string()).collect::<String>(),
        _ => "unknown".to_owned(),
    };
    let flows =
        [flow(0, "10.0.0.1", "203.0.113.1"), flow(0, "10.0.1.2", "203.0.113.2"), flow(9, "10.0.0.9", "203.0.113.9")];
    detector.observe(&Observation::Flows(flows[..].into()), &engine, &mut Vec::<Finding>::new()).unwrap();
    for (machine, address) in [("a", "10.0.0.1"), ("b", "10.0.1.2"), ("a", "10.0.1.2"), ("b", "10.0.0.1")] {
        lease(&mut detector, machine, address);
    }
    assert_eq!([peers(&detector, "10.0.0.1"), peers(&detector, "10.0.1.2")], ["203.0.113.2", "203.0.113.1"]);

    // A newcomer inherits nothing, and keeps its own node when its predecessor's is forgotten.
    lease(&mut detector, "c", "10.0.0.1");
    assert_eq!(peers(&detector, "10.0.0.1"), "unknown");
    let flows: Vec<Flow> = (1..40).map(|n| flow(n * 720, "10.0.0.1", "203.0.113.3")).collect();
    detector.observe(&Observation::Flows(flows[..].into()), &engine, &mut Vec::<Finding>::new()).unwrap();
    assert_eq!((peers(&detector, "10.0.0.1").as_str(), detector.status().hosts), ("203.0.113.3", 1));
}
