//! The part of the spec that each service reads, and the Secrets that it refers to.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};
use spoor_settings::SecretRef;

use crate::{
    api::{Component, TenantSpec},
    json::without_nulls,
};

/// Null for a service that has no settings.
pub fn settings_of(spec: &TenantSpec, component: Component) -> Value {
    let settings = match component {
        Component::Ingest => json!(spec.ingest),
        Component::Graph => json!(spec.detection),
        Component::Correlation => json!(spec.correlation),
        Component::Inference | Component::Gpu => Value::Null,
    };
    without_nulls(settings)
}

/// The Secret references anywhere in some settings.
pub fn secrets_of(settings: &Value) -> BTreeSet<SecretRef> {
    match settings {
        Value::Array(items) => items.iter().flat_map(secrets_of).collect(),
        Value::Object(fields) => match SecretRef::deserialize(settings) {
            Ok(secret) => BTreeSet::from([secret]),
            Err(_) => fields.values().flat_map(secrets_of).collect(),
        },
        _ => BTreeSet::new(),
    }
}
