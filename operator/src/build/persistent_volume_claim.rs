//! The volumes of the graph and correlation services.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{PersistentVolumeClaim, PersistentVolumeClaimSpec, VolumeResourceRequirements},
    apimachinery::pkg::api::resource::Quantity,
};

use super::{context::BuildContext, metadata};
use crate::api::{Component, StoredTenant};

/// A claim's name ends in part of the UID, so that a new tenant of the same name does not inherit a client's data.
pub fn uid_suffix(tenant: &StoredTenant) -> String {
    format!("-{:.8}", tenant.uid())
}

pub fn name(context: &BuildContext, component: Component) -> String {
    match &context.spec.storage.volume(component).existing_claim {
        Some(existing) => existing.clone(),
        None => context.tenant.name_of(component) + &uid_suffix(context.tenant),
    }
}

pub fn build(context: &BuildContext, component: Component) -> PersistentVolumeClaim {
    let storage = &context.spec.storage;
    let mut metadata = metadata::owned(context.tenant, name(context, component), Some(component));
    if storage.retain {
        metadata.owner_references = None;
    }
    let size = Quantity(format!("{}Gi", storage.volume(component).size_gib));
    let requests = BTreeMap::from([("storage".into(), size)]);
    let spec = PersistentVolumeClaimSpec {
        access_modes: Some(vec!["ReadWriteOnce".into()]),
        storage_class_name: storage.class_name.clone(),
        resources: Some(VolumeResourceRequirements { requests: Some(requests), limits: None }),
        ..Default::default()
    };
    PersistentVolumeClaim { metadata, spec: Some(spec), status: None }
}
