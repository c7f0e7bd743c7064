//! The schema against which Helm checks the chart's values.

use serde_json::Value;

use super::schema::each_schema;

pub(super) fn schema(spec: &Value, comment: &str) -> anyhow::Result<Value> {
    let mut schema: Value = serde_saphyr::from_str(include_str!("values.schema.yaml"))?;
    schema["$comment"] = comment.into();
    schema["properties"]["tenantDefaults"] = spec.clone();
    if let Some(fields) = schema["properties"]["tenantDefaults"]["properties"].as_object_mut() {
        fields.remove("omitDefaults");
    }
    each_schema(&mut schema, adapt_to_helm);
    schema.sort_all_objects();
    Ok(schema)
}

fn adapt_to_helm(node: &mut Value) {
    // The API server drops or reports unknown fields by itself. Helm has to be told.
    if node.get("properties").is_some() {
        node["additionalProperties"] = false.into();
    }
    if node.get("x-kubernetes-int-or-string").is_some() {
        node["type"] = ["integer", "string"].as_slice().into();
    }
    if let Some(keywords) = node.as_object_mut() {
        keywords.retain(|key, _| {
            !key.starts_with("x-kubernetes") && !["description", "format", "nullable"].contains(&key.as_str())
        });
    }
}
