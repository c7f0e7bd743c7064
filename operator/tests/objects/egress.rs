//! What the NetworkPolicies let out, and what the operator and the pod know of that.

use serde_json::{Value, json};
use spoor_operator::{api::Kind, build};
use spoor_settings::OpenPaths;

use crate::{built, objects, objects_under, spec_of, variable};

fn sending_to(url: &str, egress: Value) -> Value {
    json!({ "correlation": { "outputs": [{ "name": "siem", "type": "syslog", "url": url }] }, "egress": egress })
}

fn to_siem() -> Value {
    json!({ "from": "correlation", "cidr": "192.0.2.0/24", "port": 514 })
}

fn blocked(change: impl Fn(&mut Value), spec: Value) -> Vec<String> {
    let found = built(change, spec, build::blocked_destinations).unwrap();
    found.iter().map(|destination| format!("{} {}", destination.what, destination.port)).collect()
}

#[test]
fn an_egress_entry_lets_a_udp_output_through() {
    let mut only_udp = to_siem();
    only_udp["protocol"] = json!("UDP");
    for (url, entry, expected) in [
        ("udp://siem.example.com", to_siem(), &["TCP", "UDP"][..]),
        ("tcp://siem.example.com", to_siem(), &["TCP"]),
        ("udp://siem.example.com", only_udp, &["UDP"]),
    ] {
        let objects = objects(sending_to(url, json!([entry]))).unwrap();
        let ports: Vec<_> = expected.iter().map(|protocol| json!({ "protocol": protocol, "port": 514 })).collect();
        assert_eq!(spec_of(&objects, Kind::NetworkPolicy, "acme-correlation")["egress"][2]["ports"], json!(ports));
    }
}

#[test]
fn the_pod_can_tell_which_datagrams_would_be_dropped() {
    let spec = sending_to("udp://siem.example.com", json!([to_siem()]));
    let paths = variable(&objects(spec.clone()).unwrap(), "correlation", "SPOOR_OPEN_PATHS").unwrap();
    let paths: OpenPaths = serde_json::from_str(&paths).unwrap();
    let passes = |address: &str| paths.check_datagram("siem.example.com", address.parse().unwrap()).is_ok();
    assert_eq!(["192.0.2.1:514", "198.51.100.1:514"].map(passes), [true, false]);

    let unconfined = objects_under(|config| config["networkPolicy"]["enabled"] = json!(false), spec).unwrap();
    assert_eq!(variable(&unconfined, "correlation", "SPOOR_OPEN_PATHS"), None);
}

#[test]
fn an_output_is_blocked_unless_a_rule_has_its_service_protocol_address_and_port() {
    for (url, change, is_blocked) in [
        ("udp://192.0.2.1", json!({}), false),
        ("udp://siem.example.com:514", json!({}), false),
        ("udp://198.51.100.1", json!({}), true),
        ("udp://[2001:db8::1]", json!({}), true),
        ("tls://siem.example.com", json!({}), true),
        ("udp://192.0.2.1", json!({ "protocol": "TCP" }), true),
        ("udp://192.0.2.1", json!({ "from": "ingest" }), true),
        ("udp://relay.logging.svc", json!({}), true),
        ("udp://relay.logging.svc", json!({ "cidr": "10.244.0.0/16", "port": 5514 }), false),
    ] {
        let mut entry = to_siem();
        spoor_operator::json::overlay(&mut entry, &change);
        assert_eq!(!blocked(|_| {}, sending_to(url, json!([entry]))).is_empty(), is_blocked, "{url} {change}");
    }
}

#[test]
fn every_kind_of_destination_is_judged_and_the_charts_own_rules_count() {
    let token = json!({ "secretName": "shipper", "key": "token" });
    let spec = json!({
        "ingest": { "kafka": [{ "brokers": ["kafka.example.com:9093"], "topics": ["flows"], "group": "acme" }] },
        "correlation": {
            "outputs": [{ "name": "lake", "type": "kafka", "url": "tls://kafka.example.com/alerts" }],
            "feeds": [{ "name": "list", "type": "file", "url": "http://intel.example.com/list" }],
            "containment": { "mode": "approval", "soar": { "url": "https://soar.example.com", "token": token } },
            "malware": { "model": "https://files.example.com/model.spoor", "virusTotal": { "key": token } },
        },
    });
    let expected = [
        "the output lake 9092",
        "the SOAR 443",
        "the feed list 80",
        "the malware model 443",
        "VirusTotal 443",
        "the Kafka broker 9093",
    ];
    assert_eq!(blocked(|_| {}, spec.clone()), expected);

    let rules = json!([{ "ports": [{ "port": 443 }, { "port": 9000, "endPort": 9100 }] }]);
    assert_eq!(blocked(|config| config["networkPolicy"]["egress"] = rules.clone(), spec.clone()), ["the feed list 80"]);
    assert!(blocked(|config| config["networkPolicy"]["egress"] = json!([{}]), spec).is_empty());
}
