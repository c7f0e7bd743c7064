//! Edits of JSON whose shape is not known in advance: partial specs, and the settings of services.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Map, Value};
use spoor_settings::SecretRef;

/// Lays `top` over `base`. Maps merge, a null changes nothing, and any other value replaces.
pub fn overlay(base: &mut Value, top: &Value) {
    match (base, top) {
        (_, Value::Null) => {}
        (Value::Object(base), Value::Object(top)) => {
            for (key, value) in top {
                overlay(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, top) => *base = top.clone(),
    }
}

/// Leaves out the fields and items that are null, at any depth.
pub fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let mut kept = Map::new();
            for (key, field) in fields {
                if !field.is_null() {
                    kept.insert(key, without_nulls(field));
                }
            }
            Value::Object(kept)
        }
        Value::Array(items) => items.into_iter().filter(|item| !item.is_null()).map(without_nulls).collect(),
        other => other,
    }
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
