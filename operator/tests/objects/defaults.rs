//! How the chart's lists combine with a tenant's, and the outputs that it makes mandatory.

use serde_json::{Value, json};
use spoor_operator::{
    api::{Kind, TenantSpec},
    reconcile::validate::validate,
};

use crate::{Namespace, config, objects_under, pod, settings, spec_of, tenant};

fn syslog(name: &str, host: &str) -> Value {
    json!({ "name": name, "type": "syslog", "url": format!("tcp://{host}:514") })
}

fn layered(defaults: &Value, own: &Value) -> Value {
    json!(TenantSpec::layered(&[defaults, own]).unwrap())
}

/// A spec with nothing but one list.
fn spec_with(path: &str, entries: &[&Value]) -> Value {
    path.rsplit('.').fold(json!(entries), |inner, field| json!({ field: inner }))
}

fn list(spec: &Value, path: &str) -> Value {
    path.split('.').fold(spec, |outer, field| &outer[field]).clone()
}

#[test]
fn a_tenants_entries_add_to_the_defaults_unless_it_omits_them() {
    let feed = |name| json!({ "name": name, "type": "file", "url": "https://example.com/list" });
    let egress = |cidr| json!({ "from": "correlation", "cidr": cidr, "port": 514 });
    let sampled = |rate, range| json!({ "rate": rate, "exporters": [range] });
    for (path, default, its_name, own) in [
        ("correlation.outputs", syslog("soc", "provider"), "soc", syslog("siem", "client")),
        ("correlation.feeds", feed("shared"), "shared", feed("own")),
        (
            "correlation.assets",
            json!({ "range": "10.0.0.0/24" }),
            "10.0.0.0/24",
            json!({ "range": "10.0.0.0/24", "site": 2 }),
        ),
        ("correlation.containment.protectedUsers", json!("responder"), "responder", json!("chief")),
        ("ingest.sites", json!({ "id": 1, "exporters": [] }), "1", json!({ "id": 2, "exporters": [] })),
        ("ingest.samplingRates", sampled(100, "192.0.2.1/32"), "100", sampled(100, "192.0.2.2/32")),
        ("egress", egress("192.0.2.0/24"), "192.0.2.0/24", egress("198.51.100.0/24")),
        ("ingest.retiredSources", json!("site 1"), "site 1", json!("site 2")),
        ("image.pullSecrets", json!("registry"), "registry", json!("mirror")),
        ("gpu.image.pullSecrets", json!("registry"), "registry", json!("mirror")),
        ("scheduling.tolerations", json!({ "key": "pool" }), "pool", json!({ "key": "spot" })),
        ("gpu.scheduling.tolerations", json!({ "key": "pool" }), "pool", json!({ "key": "spot" })),
    ] {
        let defaults = spec_with(path, &[&default]);
        let exactly = |entries: &[&Value]| list(&layered(&json!({}), &spec_with(path, entries)), path);
        let merged = |spec: &Value| list(&layered(&defaults, spec), path);
        let mut spec = spec_with(path, &[&own]);
        assert_eq!(merged(&spec), exactly(&[&default, &own]), "{path}");
        assert_eq!(merged(&spec_with(path, &[])), exactly(&[&default]), "{path}");
        assert_eq!(merged(&spec_with(path, &[&own, &default])), exactly(&[&own, &default]), "{path}");

        spec["omitDefaults"] = json!([{ "list": path, "name": "another" }]);
        assert_eq!(merged(&spec), exactly(&[&default, &own]), "{path}");
        for omission in [json!({ "list": path, "name": its_name }), json!({ "list": path })] {
            spec["omitDefaults"] = json!([omission]);
            assert_eq!(merged(&spec), exactly(&[&own]), "{path}");
        }
    }
}

#[test]
fn an_entry_of_the_same_name_replaces_the_default_whole() {
    let mut default = syslog("soc", "provider");
    default["token"] = json!({ "secretName": "provider", "key": "token" });
    let path = "correlation.outputs";
    let outputs = list(&layered(&spec_with(path, &[&default]), &spec_with(path, &[&syslog("soc", "client")])), path);
    assert_eq!(
        [&outputs[0]["url"], &outputs[0]["token"], &outputs[1]],
        [&json!("tcp://client:514"), &Value::Null, &Value::Null]
    );
}

#[test]
fn a_list_that_is_one_choice_is_replaced() {
    for (path, default, own) in [
        ("detection.internal", "10.0.0.0/8", "10.1.0.0/16"),
        ("collector.allowedExporters", "0.0.0.0/0", "192.0.2.0/24"),
        ("correlation.containment.actions", "isolate-host", "block-address"),
    ] {
        let spec = layered(&spec_with(path, &[&json!(default)]), &spec_with(path, &[&json!(own)]));
        assert_eq!(list(&spec, path), json!([own]));
    }
}

fn soc() -> Value {
    let token = json!({ "secretName": "provider", "key": "token" });
    json!({ "name": "soc", "type": "webhook", "url": "https://192.0.2.1/alerts", "token": token })
}

fn with_mandatory_soc(config: &mut Value) {
    let egress = json!({ "from": "correlation", "cidr": "192.0.2.1/32", "port": 443 });
    config["tenantDefaults"] = json!({ "correlation": { "outputs": [soc()] }, "egress": [egress] });
    config["policy"]["mandatoryOutputs"] = json!(["soc"]);
}

#[test]
fn a_mandatory_output_cannot_be_dropped_replaced_weakened_or_cut_off() {
    let mut weakened = soc();
    weakened["minSeverity"] = json!("critical");
    let mut expected = soc();
    expected["token"] = json!({ "secretName": "acme-mandatory-outputs", "key": "provider_token" });
    let own = |output: &Value| spec_with("correlation.outputs", &[output]);
    for (spec, others, overruled) in [
        (json!({}), vec![], 0),
        (own(&soc()), vec![], 0),
        (own(&syslog("siem", "client")), vec![syslog("siem", "client")], 0),
        (own(&weakened), vec![], 1),
        (own(&syslog("soc", "client")), vec![syslog("own-soc", "client")], 1),
        (json!({ "omitDefaults": [{ "list": "correlation.outputs" }, { "list": "egress" }] }), vec![], 2),
    ] {
        let objects = objects_under(with_mandatory_soc, spec.clone()).unwrap();
        assert_eq!(settings(&objects, "correlation")["outputs"], json!([vec![expected.clone()], others].concat()));
        let policy = spec_of(&objects, Kind::NetworkPolicy, "acme-correlation");
        assert_eq!(policy["egress"][2]["to"][0]["ipBlock"]["cidr"], "192.0.2.1/32");
        let mounted = pod(&objects, "correlation")["volumes"][1]["projected"]["sources"][0]["secret"].take();
        assert_eq!(mounted["name"], "acme-mandatory-outputs");

        let valid = validate(&tenant(spec), &config(with_mandatory_soc).unwrap(), &Namespace).unwrap();
        assert_eq!(valid.mandate.unwrap().overruled.len(), overruled);
    }
}

#[test]
fn a_tenant_cannot_send_a_mandatory_outputs_secret_elsewhere() {
    for (name, key) in [("provider", "token"), ("acme-mandatory-outputs", "provider_token")] {
        let token = json!({ "secretName": name, "key": key });
        let own = json!({ "name": "own", "type": "splunk", "url": "https://example.com", "token": token });
        let mistakes = objects_under(with_mandatory_soc, spec_with("correlation.outputs", &[&own])).unwrap_err();
        assert!(mistakes[0].contains(&format!("no Secret {name}")), "{mistakes:?}");
    }
}

#[test]
fn the_providers_mistakes_are_not_the_tenants() {
    let without_its_secret = |config: &mut Value| {
        with_mandatory_soc(config);
        config["tenantDefaults"]["correlation"]["outputs"][0]["token"]["secretName"] = json!("shipper");
    };
    let valid = validate(&tenant(json!({})), &config(without_its_secret).unwrap(), &Namespace).unwrap();
    assert_eq!(valid.mandate.unwrap().missing_secrets[0].secret_name, "shipper");

    let error = config(|config| config["policy"]["mandatoryOutputs"] = json!(["soc"])).unwrap_err();
    assert!(error.to_string().contains("has no soc"), "{error}");
}
