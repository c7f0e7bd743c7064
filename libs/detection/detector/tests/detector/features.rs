//! What the model is shown of plain traffic.

use spoor_model::features::{EdgeFeature, HostFeature};
use spoor_records::Flow;
use spoor_settings::DetectionSettings;

use crate::tenant::{Sight, Tenant, connection, host, peer, second};

/// The features of `host(1)` and its edges, in the sweep after these flows. They must lie in the first five minutes.
fn features_after(flows: impl IntoIterator<Item = Flow>) -> Sight {
    let mut tenant = Tenant::new(DetectionSettings::default());
    tenant.observe(flows);
    tenant.tick(second(400.0));
    tenant.sights.0.into_iter().rfind(|sight| sight.in_sweep && sight.host == host(1)).unwrap()
}

#[test]
fn a_timer_that_calls_a_web_server_is_shown_as_one() {
    // Each connection sends 700 bytes and receives 9,000.
    let sight = features_after((0..9).map(|call| connection(f64::from(call) * 30.0, host(1), peer(1), 443)));
    let edge = |feature: EdgeFeature| sight.edges[feature as usize];
    assert_eq!([edge(EdgeFeature::ToOutside), edge(EdgeFeature::Web), edge(EdgeFeature::Dns)], [1.0, 1.0, 0.0]);
    assert_eq!([edge(EdgeFeature::ExactBeat), edge(EdgeFeature::Gaps)], [1.0, 0.5]);
    assert!(edge(EdgeFeature::SentVersusReceived) < 0.0);
    let nine_as_a_count = 10.0_f32.ln() / 4.0;
    assert!((sight.features[HostFeature::OpenedStep as usize] - nine_as_a_count).abs() < 1e-3);
}
