//! The labels, owner and selectors that tie objects to their tenant.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, OwnerReference};
use kube::{Resource, api::ObjectMeta};

use crate::api::{
    COMPONENT_LABEL, Component, FIELD_MANAGER, StoredTenant, TENANT_LABEL, TENANT_UID_LABEL, TenantDetector,
};

/// For an object that has the tenant's labels, and goes when the tenant does.
pub fn owned(tenant: &StoredTenant, name: String, component: Option<Component>) -> ObjectMeta {
    let owner = OwnerReference {
        api_version: TenantDetector::api_version(&()).into(),
        kind: TenantDetector::kind(&()).into(),
        name: tenant.name().into(),
        uid: tenant.uid().into(),
        controller: Some(true),
        block_owner_deletion: None,
    };
    ObjectMeta {
        name: Some(name),
        namespace: Some(tenant.namespace().into()),
        labels: Some(labels(tenant, component)),
        owner_references: Some(vec![owner]),
        ..Default::default()
    }
}

/// For an object that is named after its component.
pub fn of_component(tenant: &StoredTenant, component: Component) -> ObjectMeta {
    owned(tenant, tenant.name_of(component), Some(component))
}

pub fn labels(tenant: &StoredTenant, component: Option<Component>) -> BTreeMap<String, String> {
    let mut labels = BTreeMap::from([
        ("app.kubernetes.io/name".into(), "spoor".into()),
        ("app.kubernetes.io/managed-by".into(), FIELD_MANAGER.into()),
        (TENANT_LABEL.into(), tenant.name().into()),
        (TENANT_UID_LABEL.into(), tenant.uid().into()),
    ]);
    if let Some(component) = component {
        labels.insert(COMPONENT_LABEL.into(), component.name().into());
    }
    labels
}

/// Selects by UID, so the pods of a deleted tenant never pass for those of its namesake.
pub fn selector_labels(tenant: &StoredTenant, component: Component) -> BTreeMap<String, String> {
    BTreeMap::from([(TENANT_UID_LABEL.into(), tenant.uid().into()), (COMPONENT_LABEL.into(), component.name().into())])
}

pub fn selector(tenant: &StoredTenant, component: Component) -> LabelSelector {
    LabelSelector { match_labels: Some(selector_labels(tenant, component)), match_expressions: None }
}
