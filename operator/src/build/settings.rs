//! The part of the spec that each service reads.

use serde_json::{Value, json};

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
