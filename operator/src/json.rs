//! Edits of JSON whose shape is not known in advance: partial specs, and the settings of services.

use serde_json::{Map, Value};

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
