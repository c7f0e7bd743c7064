//! The CRD: the derived schema, with its rules, columns and subresources.

use anyhow::Context as _;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceColumnDefinition, CustomResourceDefinition, CustomResourceSubresourceScale, ValidationRule,
};
use kube::{CustomResourceExt, ResourceExt};
use serde_json::{Value, json};

use super::schema::{each_schema, fields_mut};
use crate::api::{TenantDetector, TenantSpec};

const CIDR: (&str, &str) = ("isCIDR(self)", "must be an address range in CIDR form, such as 10.0.0.0/8");
const GROWING: (&str, &str) = ("self >= oldSelf", "a volume cannot shrink");

/// The path of a field, a CEL rule on it, and the message for breaking the rule.
///
/// A rule sees the spec without the chart's defaults, so it rejects only what no default could put right.
const RULES: &[(&str, (&str, &str))] = &[
    (
        "",
        (
            "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')",
            "the name must be at most 40 lower-case letters, digits and hyphens, starting with a letter, since Services are named after it",
        ),
    ),
    ("spec.detection.internal", ("size(self) > 0", "list at least one range, or leave it out for the private ranges")),
    (
        "spec.collector",
        (
            "self.?serviceType.orValue('ClusterIP') == 'ClusterIP' || (has(self.allowedExporters) && size(self.allowedExporters) > 0)",
            "an exposed collector needs allowedExporters: flow protocols have no authentication",
        ),
    ),
    (
        "spec.gpu",
        (
            "!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas <= self.maxReplicas",
            "minReplicas must not be above maxReplicas",
        ),
    ),
    (
        "spec.gpu",
        (
            "!has(self.replicas) || self.?mode.orValue('Auto') == 'External'",
            "replicas needs mode: External; in Auto mode, set minReplicas and maxReplicas",
        ),
    ),
    ("spec.storage.className", ("self == oldSelf", "cannot change, since a volume keeps its class for life")),
    ("spec.storage.graph.sizeGiB", GROWING),
    ("spec.storage.correlation.sizeGiB", GROWING),
    (
        "",
        (
            "self.?spec.?credentialGeneration.orValue(0) >= oldSelf.?spec.?credentialGeneration.orValue(0)",
            "spec.credentialGeneration cannot go down or be removed: that would bring revoked credentials back",
        ),
    ),
];

/// The API server prices a rule by the largest input that the schema allows.
const MAX_RANGES: u32 = 4096;
const MAX_NESTED_RANGES: u32 = 256;
const MAX_CIDR_LENGTH: u32 = 49;

/// Heading, type, JSON path, and whether only `-o wide` shows it.
const COLUMNS: [(&str, &str, &str, bool); 12] = [
    ("Ready", "string", r#".status.conditions[?(@.type=="Ready")].status"#, false),
    ("Phase", "string", ".status.phase", false),
    ("Flows/s", "integer", ".status.figures.flowsPerSecond", false),
    ("Hosts", "integer", ".status.figures.hosts", false),
    ("Campaigns", "integer", ".status.figures.openCampaigns", false),
    ("GPUs", "integer", ".status.gpu.ready", false),
    ("Age", "date", ".metadata.creationTimestamp", false),
    ("Reason", "string", r#".status.conditions[?(@.type=="Ready")].reason"#, true),
    ("Input", "string", r#".status.conditions[?(@.type=="ReceivingFlows")].reason"#, true),
    ("Scoring", "string", r#".status.conditions[?(@.type=="SeeingHosts")].reason"#, true),
    ("Output", "string", r#".status.conditions[?(@.type=="Delivering")].reason"#, true),
    ("Learned%", "integer", ".status.figures.learningPercent", true),
];

pub fn crd() -> anyhow::Result<Value> {
    let mut crd = serde_json::to_value(definition()?)?;
    let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    schema["required"] = Value::Array(Vec::new());
    schema["properties"]["metadata"]["type"] = "object".into();
    each_schema(schema, tidy);
    // Server-side apply leaves a null where it has removed the last field of an object, and checks it like any value.
    allow_null_objects(field(schema, "spec")?);
    describe_defaults(field(schema, "spec")?, &serde_json::to_value(TenantSpec::default())?);
    check_ranges(field(schema, "spec")?, MAX_RANGES);
    for &(path, rule) in RULES {
        add_rule(field(schema, path)?, rule);
    }
    crd.sort_all_objects();
    Ok(crd)
}

/// With the schema as it is derived from the types.
fn definition() -> anyhow::Result<CustomResourceDefinition> {
    let mut crd = TenantDetector::crd();
    crd.annotations_mut().insert("helm.sh/resource-policy".into(), "keep".into());
    let version = crd.spec.versions.first_mut().context("the CRD has no version")?;
    version.subresources.get_or_insert_default().scale = Some(CustomResourceSubresourceScale {
        spec_replicas_path: ".spec.gpu.replicas".into(),
        status_replicas_path: ".status.gpu.replicas".into(),
        label_selector_path: Some(".status.gpu.selector".into()),
    });
    let columns = version.additional_printer_columns.insert(Vec::new());
    for (name, type_, json_path, wide) in COLUMNS {
        columns.push(CustomResourceColumnDefinition {
            name: name.into(),
            type_: type_.into(),
            json_path: json_path.into(),
            priority: Some(wide.into()),
            ..Default::default()
        });
    }
    Ok(crd)
}

fn field<'a>(schema: &'a mut Value, path: &str) -> anyhow::Result<&'a mut Value> {
    let pointer: String = path.split_terminator('.').map(|name| format!("/properties/{name}")).collect();
    schema.pointer_mut(&pointer).with_context(|| format!("the schema has no field {path}"))
}

fn allow_null_objects(schema: &mut Value) {
    if schema["type"] == "object" {
        schema["nullable"] = true.into();
        for (_, field) in fields_mut(schema) {
            allow_null_objects(field);
        }
    }
}

fn add_rule(schema: &mut Value, (rule, message): (&str, &str)) {
    let mut rules = schema["x-kubernetes-validations"].as_array().cloned().unwrap_or_default();
    rules.push(json!(ValidationRule { rule: rule.into(), message: Some(message.into()), ..Default::default() }));
    schema["x-kubernetes-validations"] = rules.into();
}

/// Holds to it every field whose description says "in CIDR form", so that a new setting needs no entry here.
fn check_ranges(schema: &mut Value, most: u32) {
    for (_, field) in fields_mut(schema) {
        let is_list = field["type"] == "array";
        if field["description"].as_str().is_some_and(|text| text.contains("in CIDR form")) {
            if is_list && field["maxItems"].is_null() {
                field["maxItems"] = most.into();
            }
            let range = if is_list { &mut field["items"] } else { field };
            range["maxLength"] = MAX_CIDR_LENGTH.into();
            add_rule(range, CIDR);
        } else if is_list {
            check_ranges(&mut field["items"], MAX_NESTED_RANGES);
        } else {
            check_ranges(field, most);
        }
    }
}

/// The API server would write a schema's default into every object, where it would override the chart's.
fn tidy(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|key, value| !["default", "nullable"].contains(&key.as_str()) && *value != json!([]));
    // Kubernetes knows no unsigned formats, so the range has to be spelled out.
    let format = keywords.get("format").and_then(Value::as_str).unwrap_or_default();
    if format.starts_with("uint") {
        let maximum = match format {
            "uint8" => Some(u32::from(u8::MAX)),
            "uint16" => Some(u32::from(u16::MAX)),
            "uint32" => Some(u32::MAX),
            _ => None,
        };
        keywords.remove("format");
        if let Some(maximum) = maximum {
            keywords.entry("maximum").or_insert(maximum.into());
        }
    }
    for bound in ["minimum", "maximum"] {
        if let Some(whole) = keywords.get(bound).and_then(Value::as_f64).filter(|number| number.fract() == 0.0) {
            keywords.insert(bound.to_owned(), (whole as i64).into());
        }
    }
    if let Some(Value::Array(choices)) = keywords.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(Value::String(text)) = keywords.get_mut("description") {
        *text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    }
}

fn describe_defaults(schema: &mut Value, default: &Value) {
    if let Some(fields) = schema.get_mut("properties").and_then(Value::as_object_mut) {
        for (name, field) in fields {
            describe_defaults(field, &default[name]);
        }
        return;
    }
    let text = schema["description"].as_str().unwrap_or_default();
    if ![Value::Null, json!([]), json!({})].contains(default) && !text.contains("Default") {
        let default = default.as_str().map_or_else(|| default.to_string(), str::to_owned);
        schema["description"] = format!("{text} Default: `{default}`.").into();
    }
}
