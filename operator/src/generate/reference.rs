//! The API reference page.

use serde_json::Value;

pub(super) fn page(schema: &Value) -> String {
    let mut page = "# TenantDetector reference\n\n`spoor.dev/v1alpha1`, namespaced, short name `td`. \
        `kubectl explain td.spec` gives the same text.\nThe defaults below apply where neither the tenant nor the \
        chart's `tenantDefaults` sets a field.\n"
        .to_owned();
    for section in ["spec", "status"] {
        page += &format!("\n## {section}\n\n| Field | Type | Description |\n|---|---|---|\n");
        rows(&schema["properties"][section], "", &mut page);
    }
    page
}

fn rows(schema: &Value, prefix: &str, page: &mut String) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let mut rules = String::new();
        for rule in field["x-kubernetes-validations"].as_array().into_iter().flatten() {
            if let Some(message) = rule["message"].as_str() {
                rules += &format!(" Rule: {message}.");
            }
        }
        let description = field["description"].as_str().unwrap_or_default();
        *page += &format!("| `{prefix}{name}` | {} | {description}{rules} |\n", type_of(field));
        // Kubernetes documents its own types.
        if !["tolerations", "conditions"].contains(&name.as_str()) {
            rows(field, &format!("{prefix}{name}."), page);
            rows(&field["items"], &format!("{prefix}{name}[]."), page);
        }
    }
}

fn type_of(field: &Value) -> String {
    if let Some(choices) = field["enum"].as_array() {
        return choices
            .iter()
            .filter_map(Value::as_str)
            .map(|choice| format!("`{choice}`"))
            .collect::<Vec<_>>()
            .join(", ");
    }
    match (field["type"].as_str(), field["minimum"].as_i64(), field["maximum"].as_i64()) {
        (Some("array"), ..) => format!("list of {}", type_of(&field["items"])),
        (Some("object"), ..) if field["properties"].is_null() => "map".to_owned(),
        (Some(name), Some(least), Some(most)) if most < u32::MAX.into() => format!("{name}, {least} to {most}"),
        (Some(name), Some(least @ 1..), _) => format!("{name}, at least {least}"),
        (Some(name), ..) => name.to_owned(),
        (None, ..) => "quantity".to_owned(),
    }
}
