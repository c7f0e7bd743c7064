//! Which addresses count as the tenant's own.

use spoor_records::Flow;
use spoor_settings::DetectionSettings;

use crate::tenant::{Tenant, connection, host, peer};

fn naming(ranges: &[&str]) -> DetectionSettings {
    DetectionSettings { internal: ranges.iter().map(|range| range.parse().unwrap()).collect(), ..Default::default() }
}

#[test]
fn a_mark_outlasts_a_restart_and_covers_the_subnet_of_an_ipv6_host() {
    let [first, second, server] = ["2001:db8::1", "2001:db8::2", "2001:db8:f::1"].map(|text| text.parse().unwrap());
    let mut tenant = Tenant::new(DetectionSettings::default());
    tenant.observe([Flow { src_local: true, ..connection(0.0, first, server, 443) }]);
    tenant.restart();
    tenant.observe([connection(1.0, second, server, 443)]);
    assert_eq!((tenant.detector.status().hosts, tenant.dropped("no_internal_end")), (2, 0));
}

#[test]
fn a_host_that_was_left_out_by_mistake_has_its_history_back() {
    let mut tenant = Tenant::new(DetectionSettings::default());
    tenant.observe([connection(0.0, host(0), host(1), 443)]);
    let first_seen = tenant.view(host(1)).unwrap().first_seen;
    tenant.restart_with(naming(&["10.0.0.1/32"]));
    tenant.observe([connection(600.0, host(0), host(1), 443)]);
    assert!(tenant.view(host(1)).is_none());
    tenant.restart_with(DetectionSettings::default());
    tenant.observe([connection(1200.0, host(0), host(1), 443)]);
    assert_eq!(tenant.view(host(1)).unwrap().first_seen, first_seen);
}

#[test]
fn the_suggested_range_is_that_of_the_clients_or_of_a_server_with_many_visitors() {
    for serves in [false, true] {
        let mut tenant = Tenant::new(naming(&["172.16.0.0/12"]));
        for number in 0..2000 {
            let (ours, theirs) = (host(number % 20), peer(256 * (number % 50)));
            let (client, server) = if serves { (theirs, ours) } else { (ours, theirs) };
            tenant.observe([connection(number.into(), client, server, 443)]);
        }
        let status = tenant.detector.status();
        assert_eq!((status.unscored_share, status.suggested_ranges), (1.0, vec!["10.0.0.0/24".to_owned()]));
    }
}
