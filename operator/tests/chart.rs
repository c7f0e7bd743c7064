//! The chart's version, which becomes a label and the tag of the images.
#![cfg(test)]

use serde_json::Value;

#[test]
fn the_chart_has_this_version_and_it_can_be_a_label_and_a_tag() {
    let chart: Value = serde_saphyr::from_str(include_str!("../../charts/spoor/Chart.yaml")).unwrap();
    let version = env!("CARGO_PKG_VERSION");
    assert_eq!([&chart["version"], &chart["appVersion"]], [version; 2]);
    // Cargo also allows `+BUILD`, and neither a label nor a tag does.
    assert!(version.chars().all(|character| character.is_ascii_alphanumeric() || ".-".contains(character)));
}
