//! Server-side apply of what has changed or drifted, and removal of what is no longer wanted.

use k8s_openapi::{api::core::v1::PersistentVolumeClaim, apimachinery::pkg::api::resource::Quantity};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, Preconditions},
};
use serde::Serialize;
use serde_json::json;

use super::{operator::Operator, outcome::Upgrade};
use crate::{
    api::{FIELD_MANAGER, Kind, StoredTenant, TENANT_UID_LABEL},
    build::{Object, uid_suffix},
    inventory::{Applied, Detail, Entry, PartialObject, Workload, hash_of},
};

const CONFLICT: u16 = 409;

#[derive(Debug, thiserror::Error)]
pub enum ApplyError {
    #[error("the {kind:?} {name} exists and is not this tenant's; remove it, or give the tenant another name")]
    Foreign { kind: Kind, name: String },
    #[error("cannot {verb} the {kind:?} {name}: {cause}")]
    Refused { verb: &'static str, kind: Kind, name: String, cause: String },
}

/// A merge patch that sets a Deployment's number of pods, and nothing else.
#[derive(Debug, Serialize)]
struct ScalePatch {
    spec: Replicas,
}

#[derive(Debug, Serialize)]
struct Replicas {
    replicas: i32,
}

/// While an upgrade waits for its turn, Deployments that exist keep their pods, and only follow in number.
pub async fn all(
    operator: &Operator,
    tenant: &StoredTenant,
    objects: Vec<Object>,
    upgrade: Upgrade,
) -> Result<(), ApplyError> {
    let mut unwanted = operator.inventory.of_tenant(tenant);
    let mut outcome = Ok(());
    for object in objects {
        let Some(existing) = unwanted.remove(&(object.kind(), object.name().to_owned())) else {
            if object.kind() == Kind::Ingress {
                // An ingress controller may refuse a host that is in use, and the tenant can detect without it.
                outcome = outcome.and(one(operator, tenant, object).await);
            } else {
                // Later objects would use what is missing, or what is somebody else's.
                one(operator, tenant, object).await?;
            }
            continue;
        };
        let result = match &existing.child.detail {
            Detail::Deployment(workload) if upgrade == Upgrade::Waiting => {
                rescale(operator, tenant, &object, workload).await
            }
            _ => one(operator, tenant, object).await,
        };
        // A change that is refused, such as growing a volume, need not hold up the others.
        outcome = outcome.and(result);
    }
    for ((kind, name), entry) in unwanted {
        if !matches!(kind, Kind::Pod | Kind::PersistentVolumeClaim) {
            outcome = outcome.and(prune(operator, tenant, kind, &name, &entry.child.uid).await);
        }
    }
    outcome
}

/// Writes nothing if this is what was last applied, and nobody has edited it since.
pub async fn one(operator: &Operator, tenant: &StoredTenant, mut object: Object) -> Result<(), ApplyError> {
    let kind = object.kind();
    let name = object.name().to_owned();
    let manifest_hash = hash_of(&json!(object));
    let existing = operator.inventory.get(tenant.namespace(), kind, &name);
    if let Some(entry) = &existing
        && entry.applied == Some(Applied { manifest_hash, revision: entry.child.revision })
    {
        return Ok(());
    }

    let api = api(operator, tenant, kind);
    let applied = match (existing, &mut object) {
        (Some(entry), Object::PersistentVolumeClaim(claim)) => {
            carry_over(claim, &entry, tenant);
            send(&api, &object).await.map_err(refused("apply", kind, &name))?
        }
        (Some(entry), _) if entry.child.tenant_uid == tenant.uid() => {
            send(&api, &object).await.map_err(refused("apply", kind, &name))?
        }
        _ => create(&api, tenant, object).await?,
    };
    operator.inventory.record(kind, applied, Some(manifest_hash));
    count_write(kind, &name);
    Ok(())
}

/// Applies an object that the inventory does not list as this tenant's, unless somebody else's has its name.
async fn create(
    api: &Api<PartialObject>,
    tenant: &StoredTenant,
    mut object: Object,
) -> Result<PartialObject, ApplyError> {
    let kind = object.kind();
    let name = object.name().to_owned();
    // A forced apply would take over anybody's object of this name, with the operator's rights. With a version that no
    // object has, it can only create one.
    object.metadata_mut().resource_version = Some("1".into());
    match send(api, &object).await {
        Err(kube::Error::Api(status)) if status.code == CONFLICT => {}
        created => return created.map_err(refused("apply", kind, &name)),
    }

    let found = api.get(&name).await.map_err(refused("read", kind, &name))?;
    if !belongs_to(&found, kind, &name, tenant) {
        return Err(ApplyError::Foreign { kind, name });
    }
    object.metadata_mut().resource_version = found.metadata.resource_version;
    send(api, &object).await.map_err(refused("apply", kind, &name))
}

async fn send(api: &Api<PartialObject>, object: &Object) -> Result<PartialObject, kube::Error> {
    api.patch(object.name(), &PatchParams::apply(FIELD_MANAGER).force(), &Patch::Apply(object)).await
}

async fn rescale(
    operator: &Operator,
    tenant: &StoredTenant,
    object: &Object,
    existing: &Workload,
) -> Result<(), ApplyError> {
    let Object::Deployment(deployment) = object else { return Ok(()) };
    let Some(replicas) = deployment.spec.as_ref().and_then(|spec| spec.replicas) else { return Ok(()) };
    if u32::try_from(replicas) == Ok(existing.replicas) {
        return Ok(());
    }
    let (kind, name) = (object.kind(), object.name());
    let patch = Patch::Merge(ScalePatch { spec: Replicas { replicas } });
    let scaled = api(operator, tenant, kind).patch(name, &PatchParams::default(), &patch).await;
    operator.inventory.record(kind, scaled.map_err(refused("scale", kind, name))?, None);
    count_write(kind, name);
    Ok(())
}

async fn prune(
    operator: &Operator,
    tenant: &StoredTenant,
    kind: Kind,
    name: &str,
    uid: &str,
) -> Result<(), ApplyError> {
    let this_one = Preconditions { uid: Some(uid.to_owned()), resource_version: None };
    let deleted =
        api(operator, tenant, kind).delete_opt(name, &DeleteParams::background().preconditions(this_one)).await;
    deleted.map_err(refused("delete", kind, name))?;
    operator.inventory.forget(kind, uid);
    count_write(kind, name);
    Ok(())
}

fn api(operator: &Operator, tenant: &StoredTenant, kind: Kind) -> Api<PartialObject> {
    Api::namespaced_with(operator.client.clone(), tenant.namespace(), &kind.resource())
}

/// It is missing from the inventory because its label was removed, or the watch is behind.
fn belongs_to(found: &PartialObject, kind: Kind, name: &str, tenant: &StoredTenant) -> bool {
    let labelled = found.labels().get(TENANT_UID_LABEL).is_some_and(|uid| uid == tenant.uid());
    let owned = found.owner_references().iter().any(|owner| owner.uid == tenant.uid());
    let named = kind == Kind::PersistentVolumeClaim && name.ends_with(&uid_suffix(tenant));
    labelled || owned || named
}

/// A claim's class is fixed and its size cannot shrink, whatever the defaults have become.
fn carry_over(claim: &mut PersistentVolumeClaim, existing: &Entry, tenant: &StoredTenant) {
    let Detail::Claim { class, size } = &existing.child.detail else { return };
    let spec = claim.spec.get_or_insert_default();
    spec.storage_class_name = class.clone();
    let requests = spec.resources.get_or_insert_default().requests.get_or_insert_default();
    if let Some(Quantity(wanted)) = requests.get_mut("storage")
        && bytes(size) > bytes(wanted)
    {
        *wanted = size.clone();
    }
    if existing.child.tenant_uid != tenant.uid() {
        // Of two tenants that adopt it at once, only one may succeed.
        claim.metadata.resource_version = Some(existing.resource_version.to_string());
    }
}

/// Reads a size in the canonical form in which the API server returns it.
fn bytes(quantity: &str) -> Option<u64> {
    let (number, suffix) = quantity.split_at(quantity.find(|c: char| !c.is_ascii_digit()).unwrap_or(quantity.len()));
    let base: u64 = if suffix.ends_with('i') { 1024 } else { 1000 };
    let power = ["", "K", "M", "G", "T", "P"]
        .iter()
        .position(|unit| unit.eq_ignore_ascii_case(suffix.trim_end_matches('i')))?;
    number.parse::<u64>().ok()?.checked_mul(base.pow(power as u32))
}

fn refused(verb: &'static str, kind: Kind, name: &str) -> impl FnOnce(kube::Error) -> ApplyError {
    move |error| {
        let cause = match error {
            kube::Error::Api(status) => status.message,
            other => other.to_string(),
        };
        ApplyError::Refused { verb, kind, name: name.to_owned(), cause }
    }
}

fn count_write(kind: Kind, name: &str) {
    tracing::debug!(?kind, name, "wrote");
    metrics::counter!("spoor_operator_writes_total", "kind" => format!("{kind:?}")).increment(1);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inventory::Child;

    #[test]
    fn sizes_compare_across_units() {
        assert_eq!(["4Gi", "1Ti", "5G", "3k", "12"].map(bytes), [4 << 30, 1 << 40, 5_000_000_000, 3000, 12].map(Some));
    }

    fn claim(class: &str, size: &str) -> PersistentVolumeClaim {
        let spec = json!({ "storageClassName": class, "resources": { "requests": { "storage": size } } });
        serde_json::from_value(json!({ "metadata": {}, "spec": spec })).unwrap()
    }

    #[test]
    fn a_claim_keeps_its_class_and_only_grows() {
        let detail = Detail::Claim { class: Some("old".into()), size: "8Gi".into() };
        let existing = Entry { child: Child { detail, ..Default::default() }, ..Default::default() };
        for (wanted, applied) in [("4Gi", "8Gi"), ("16Gi", "16Gi")] {
            let mut desired = claim("new", wanted);
            carry_over(&mut desired, &existing, &StoredTenant::default());
            assert_eq!(desired, claim("old", applied));
        }
    }

    #[test]
    fn a_claim_is_adopted_only_at_the_version_that_was_seen() {
        let detail = Detail::Claim { class: None, size: "4Gi".into() };
        let child = Child { tenant_uid: "deleted".into(), detail, ..Default::default() };
        let mut desired = claim("new", "4Gi");
        carry_over(&mut desired, &Entry { child, resource_version: 12, applied: None }, &StoredTenant::default());
        assert_eq!(desired.metadata.resource_version.as_deref(), Some("12"));
    }
}
