//! The chart's version, which becomes a label and the tag of the images, and its alert rules.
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

#[test]
fn every_condition_in_the_reference_has_an_alert_rule() {
    let crd = spoor_operator::generate::crd().unwrap();
    let status = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"];
    let description = status["properties"]["conditions"]["description"].as_str().unwrap();
    let conditions: Vec<&str> = description.split('`').skip(1).step_by(2).collect();
    assert!(conditions.contains(&"SeeingHosts"));

    let rules = include_str!("../../charts/spoor/files/rules.yaml");
    // `Ready` is false whenever `BusReady` is.
    for condition in conditions.into_iter().filter(|condition| *condition != "BusReady") {
        assert!(
            rules.contains(&format!(r#"spoor_operator_condition_false{{condition="{condition}"}}"#)),
            "{condition}"
        );
    }
}
