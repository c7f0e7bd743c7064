//! The objects that a valid tenant should have, as a pure function. One file for each kind.

mod analysts;
mod claim;
mod deployment;
mod disruption_budget;
mod http_input;
mod network_policy;
pub mod secret;
mod service;

use std::collections::BTreeMap;

use kube::Resource;
use serde_json::{Value, json};
use spoor_settings::SecretRef;

pub use self::{
    deployment::{secrets_of, settings_of},
    http_input::ingress_mistake,
};
use crate::{
    api,
    api::{Component, StoredTenant, TenantDetector, TenantSpec},
    config::Config,
    inventory::Kind,
};

/// Everything that the objects depend on, other than the tenant's Secret.
pub struct Blueprint<'a> {
    pub config: &'a Config,
    pub tenant: &'a StoredTenant,
    /// With the defaults filled in.
    pub spec: &'a TenantSpec,
    /// A digest of each value that the settings refer to.
    pub secret_digests: &'a BTreeMap<SecretRef, String>,
    /// Changes when the NATS credentials do.
    pub keys_fingerprint: &'a str,
    /// Whether NATS has an authority of its own, and not a public one.
    pub private_nats_authority: bool,
    /// `None` leaves the count to whoever scales the Deployment.
    pub gpu_replicas: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub kind: Kind,
    pub name: String,
    pub manifest: Value,
}

/// In the order in which they are applied.
pub fn objects(blueprint: &Blueprint) -> Vec<Object> {
    let mut objects = network_policy::build(blueprint);
    objects.extend(service::build(blueprint));
    objects.extend(http_input::build(blueprint));
    objects.push(analysts::service(blueprint));
    objects.push(disruption_budget::build(blueprint));
    objects.extend(Component::STATEFUL.map(|component| claim::build(blueprint, component)));
    objects.extend(blueprint.components().map(|component| deployment::build(blueprint, component)));
    objects
}

impl Blueprint<'_> {
    fn components(&self) -> impl Iterator<Item = Component> {
        Component::ALL.into_iter().filter(|&component| component != Component::Gpu || self.spec.gpu.enabled())
    }
}

/// An object with the tenant's labels, which goes when the tenant does. `body` holds everything but its metadata.
fn object(tenant: &StoredTenant, kind: Kind, name: String, component: Option<Component>, mut body: Value) -> Object {
    let resource = kind.resource();
    body["apiVersion"] = resource.api_version.into();
    body["kind"] = resource.kind.into();
    body["metadata"] = json!({
        "name": name,
        "namespace": tenant.namespace(),
        "labels": labels(tenant, component),
        "ownerReferences": [{
            "apiVersion": TenantDetector::api_version(&()),
            "kind": TenantDetector::kind(&()),
            "name": tenant.name(),
            "uid": tenant.uid(),
            "controller": true,
        }],
    });
    Object { kind, name, manifest: without_nulls(body) }
}

fn labels(tenant: &StoredTenant, component: Option<Component>) -> Value {
    json!({
        "app.kubernetes.io/name": "spoor",
        "app.kubernetes.io/managed-by": "spoor-operator",
        api::COMPONENT_LABEL: component.map(Component::name),
        api::TENANT_LABEL: tenant.name(),
        api::TENANT_UID_LABEL: tenant.uid(),
    })
}

/// Selects by UID, so the pods of a deleted tenant never pass for those of its namesake.
fn pods_of(tenant: &StoredTenant, component: Component) -> Value {
    json!({ api::TENANT_UID_LABEL: tenant.uid(), api::COMPONENT_LABEL: component.name() })
}

/// Lets `None` stand for a field or an item that is left out.
pub fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key, without_nulls(value)))
            .collect(),
        Value::Array(items) => items.into_iter().filter(|item| !item.is_null()).map(without_nulls).collect(),
        other => other,
    }
}
