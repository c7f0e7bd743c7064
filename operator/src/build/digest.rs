//! The digests in annotations. They are stored, so every version of the operator must come to the same ones.

use data_encoding::HEXLOWER;
use k8s_openapi::{api::core::v1::PodTemplateSpec, apimachinery::pkg::util::intstr::IntOrString};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::{context::BuildContext, settings::settings_of};
use crate::{
    api::{Component, Resources},
    json::secrets_of,
    mandatory_outputs::copies_secret_name,
};

pub fn of_template(template: &PodTemplateSpec, resources: &Resources) -> String {
    let mut template = json!(template);
    // A `Quantity` is always a string, and the digest takes an amount as the spec gives it.
    let quantities = &mut template["spec"]["containers"][0]["resources"];
    for (section, amounts) in [("requests", &resources.requests), ("limits", &resources.limits)] {
        for (name, amount) in amounts.by_name() {
            if let IntOrString::Int(number) = amount {
                quantities[section][name] = Value::from(*number);
            }
        }
    }
    of_json(&template)
}

/// Covers all that the tenant's author controls.
pub fn of_inputs(context: &BuildContext) -> String {
    let providers = copies_secret_name(context.tenant);
    let own_secrets = context.secret_digests.iter().filter(|(secret, _)| secret.secret_name != providers);
    let secret_digests: Vec<&String> = own_secrets.map(|(_, digest)| digest).collect();
    of_json(&json!((&context.tenant.spec, secret_digests, context.keys_fingerprint)))
}

/// Covers what a service reads only at its start. It reads certificates afresh for each connection.
pub fn of_credentials(context: &BuildContext, component: Component) -> String {
    let secrets = secrets_of(&settings_of(context.spec, component));
    let secret_digests: Vec<_> = secrets.iter().map(|secret| context.secret_digests.get(secret)).collect();
    of_json(&json!((context.keys_fingerprint, secret_digests)))
}

/// A `Value` sorts its keys, so the order of a struct's fields does not matter.
fn of_json(value: &Value) -> String {
    HEXLOWER.encode(&digest(&SHA256, value.to_string().as_bytes()).as_ref()[..8])
}
