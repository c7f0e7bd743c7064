//! The rule alone: nothing here resolves a name or connects.
#![allow(clippy::unwrap_used)]

use spoor_http::EgressPolicy;

fn cluster(allow: &[&str]) -> EgressPolicy {
    EgressPolicy {
        open_paths: None,
        allow: allow.iter().map(ToString::to_string).collect(),
        deny: vec!["10.96.0.1/32".parse().unwrap()],
        control_namespaces: vec!["kube-system".into(), "spoor-system".into()],
    }
}

fn passes(policy: &EgressPolicy, name: &str, address: &str, port: u16) -> bool {
    policy.check(name, address.parse().unwrap(), port).is_ok()
}

#[test]
fn local_addresses_are_refused_under_any_name_and_in_any_spelling() {
    let refused = "127.0.0.1 127.8.8.8 0.0.0.0 0.1.2.3 :: ::1 ::ffff:127.0.0.1 169.254.169.254 fe80::1 \
                   ::ffff:169.254.0.1 64:ff9b::a9fe:a9fe fd00:ec2::254 100.100.100.200 224.0.0.1 255.255.255.255";
    for address in refused.split_whitespace() {
        assert!(!passes(&EgressPolicy::default(), "siem.example.com", address, 443), "{address}");
    }
}

#[test]
fn control_services_are_refused_by_name_address_and_port() {
    for name in ["kubernetes.default", "Kubernetes.Default.svc.cluster.local.", "n-0.nats.spoor-system.svc"] {
        assert!(!passes(&cluster(&[]), name, "10.96.7.7", 443), "{name}");
    }
    assert!(!passes(&cluster(&[]), "kube-dns.kube-system", "10.96.0.10", 53));
    assert!(!passes(&cluster(&[]), "siem.example.com", "10.96.0.1", 443));
    assert!(!passes(&cluster(&[]), "node", "10.0.0.7", 10250));
}

#[test]
fn ordinary_destinations_pass() {
    assert!(passes(&cluster(&[]), "splunk.logging.svc.cluster.local", "10.96.3.3", 8088));
    assert!(passes(&cluster(&[]), "siem.spoor-system.example.com", "198.51.100.4", 6443));
    assert!(passes(&EgressPolicy::default(), "siem", "10.0.0.7", 6443));
}

#[test]
fn the_platform_allows_exactly_what_it_lists() {
    let policy = cluster(&["127.0.0.1", "relay.kube-system.svc"]);
    assert!(passes(&policy, "localhost", "127.0.0.1", 514));
    assert!(!passes(&policy, "localhost", "127.0.0.2", 514));
    assert!(passes(&policy, "relay.kube-system.svc", "10.96.0.9", 514));
    assert!(!passes(&policy, "other.kube-system.svc", "10.96.0.9", 514));
}
