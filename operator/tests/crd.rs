//! The CRD's schema, and the resources that users have written against it.
#![cfg(test)]

use serde_json::{Value, json};
use spoor_operator::{
    api::{StoredTenant, TenantDetector, TenantSpec},
    generate,
};

fn schema() -> Value {
    generate::crd().unwrap()["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take()
}

fn resource_with_every_field() -> Value {
    serde_saphyr::from_str(include_str!("fixtures/tenants/every-field.yaml")).unwrap()
}

/// Fails unless each value that was given is in the schema, where the API server would otherwise drop it, and has come
/// through parsing unchanged.
fn assert_kept(given: &Value, parsed: &Value, schema: &Value, path: &str) {
    assert!(schema.is_object(), "{path} is not in the CRD");
    match given {
        Value::Object(fields) => {
            for (name, value) in fields {
                let field = schema.get("additionalProperties").unwrap_or(&schema["properties"][name]);
                assert_kept(value, &parsed[name], field, &format!("{path}.{name}"));
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                assert_kept(item, &parsed[index], &schema["items"], &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(given, parsed, "{path}"),
    }
}

#[test]
fn a_resource_that_sets_every_field_of_the_first_release_parses_whole() {
    let given = resource_with_every_field();
    let typed: TenantDetector = serde_json::from_value(given.clone()).unwrap();
    let (parsed, schema) = (json!(typed), schema());
    assert_eq!(parsed["apiVersion"], given["apiVersion"]);
    for section in ["spec", "status"] {
        assert_kept(&given[section], &parsed[section], &schema["properties"][section], section);
    }

    // The operator's own way of reading it comes to the same.
    let stored: StoredTenant = serde_json::from_value(given).unwrap();
    assert_eq!(TenantSpec::layered(&[&stored.spec]).unwrap(), typed.spec);
    assert_eq!(Some(stored.parsed_status()), typed.status);
}

#[test]
fn every_field_is_described_and_none_is_defaulted_by_the_api_server() {
    fn check(schema: &Value, path: &str) {
        for (name, field) in
            schema["properties"].as_object().into_iter().flatten().filter(|(name, _)| *name != "metadata")
        {
            assert!(field["description"].is_string() && field.get("default").is_none(), "{path}.{name}");
            check(field, &format!("{path}.{name}"));
            check(&field["items"], &format!("{path}.{name}[]"));
        }
    }
    check(&schema(), "");
}
