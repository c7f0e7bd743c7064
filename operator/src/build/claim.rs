use serde_json::json;

use super::{Blueprint, Object, object};
use crate::{api::Component, inventory::Kind};

/// It includes part of the UID, so that a new tenant of the same name does not inherit a former client's data.
pub(super) fn name(Blueprint { tenant, spec, .. }: &Blueprint, component: Component) -> String {
    let own = || format!("{}-{:.8}", tenant.name_of(component), tenant.uid());
    spec.storage.volume(component).existing_claim.clone().unwrap_or_else(own)
}

pub(super) fn build(blueprint: &Blueprint, component: Component) -> Object {
    let storage = &blueprint.spec.storage;
    let body = json!({ "spec": {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": storage.class_name,
        "resources": { "requests": { "storage": format!("{}Gi", storage.volume(component).size_gib) } },
    }});
    let mut claim =
        object(blueprint.tenant, Kind::PersistentVolumeClaim, name(blueprint, component), Some(component), body);
    if let (true, Some(metadata)) = (storage.retain, claim.manifest["metadata"].as_object_mut()) {
        metadata.remove("ownerReferences");
    }
    claim
}
