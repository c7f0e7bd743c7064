//! Walks over a JSON schema.

use serde_json::Value;

/// The names and schemas of an object's fields.
pub fn fields_mut(schema: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten()
}

/// Visits a schema and those of its fields and items.
pub fn each_schema(schema: &mut Value, visit: fn(&mut Value)) {
    visit(schema);
    for (_, field) in fields_mut(schema) {
        each_schema(field, visit);
    }
    if let Some(items) = schema.get_mut("items") {
        each_schema(items, visit);
    }
}
