//! Server-side apply of what has changed or drifted, and removal of what is no longer wanted.

use kube::{
    Api,
    api::{DeleteParams, Patch, PatchParams, Preconditions},
};
use serde_json::{Value, json};

use super::Operator;
use crate::{
    api::{INPUTS_ANNOTATION, StoredTenant, TEMPLATE_ANNOTATION, TENANT_UID_LABEL},
    build::Object,
    inventory::{Children, Detail, Entry, Kind, Skimmed, Workload, digest},
};

pub const FIELD_MANAGER: &str = "spoor-operator";
const CONFLICT: u16 = 409;

#[derive(Debug, thiserror::Error)]
pub enum ApplyError {
    #[error("the {kind:?} {name} exists and is not this tenant's; remove it, or give the tenant another name")]
    Foreign { kind: Kind, name: String },
    #[error("cannot {verb} the {kind:?} {name}: {cause}")]
    Refused { verb: &'static str, kind: Kind, name: String, cause: String },
}

impl Operator {
    /// With `hold`, Deployments that exist keep their pods, and only follow in number.
    pub(super) async fn apply(
        &self,
        tenant: &StoredTenant,
        objects: Vec<Object>,
        hold: bool,
    ) -> Result<(), ApplyError> {
        let mut unwanted = self.inventory.of_tenant(tenant.namespace(), tenant.uid());
        let mut outcome = Ok(());
        for object in objects {
            let existing = unwanted.remove(&(object.kind, object.name.clone()));
            match existing.as_ref().map(|entry| &entry.child.detail) {
                Some(Detail::Deployment(workload)) if hold => {
                    outcome = outcome.and(self.rescale(tenant, &object, workload).await)
                }
                // A change that is refused, such as growing a volume, need not hold up the others.
                Some(_) => outcome = outcome.and(self.apply_one(tenant, object).await),
                // Later objects would use what is missing, or what is somebody else's.
                None => self.apply_one(tenant, object).await?,
            }
        }
        for ((kind, name), entry) in unwanted {
            if !matches!(kind, Kind::Pod | Kind::PersistentVolumeClaim) {
                outcome = outcome.and(self.prune(tenant, kind, &name, &entry.child.uid).await);
            }
        }
        outcome
    }

    pub(super) async fn apply_one(&self, tenant: &StoredTenant, object: Object) -> Result<(), ApplyError> {
        let Object { kind, name, mut manifest } = object;
        let (api, desired) = (self.api(tenant, kind), digest(&manifest));
        let send = async |manifest: &Value| {
            api.patch(&name, &PatchParams::apply(FIELD_MANAGER).force(), &Patch::Apply(manifest)).await
        };
        let applied = match self.inventory.get(tenant.namespace(), kind, &name) {
            Some(entry) if entry.applied == Some((desired, entry.child.edition)) => return Ok(()),
            Some(entry) if kind == Kind::PersistentVolumeClaim => {
                carry_over(&mut manifest, &entry, tenant);
                send(&manifest).await
            }
            Some(entry) if entry.child.tenant_uid == tenant.uid() => send(&manifest).await,
            // A forced apply would take over anybody's object of this name, with the operator's rights. With a version
            // that no object has, it can only create one.
            _ => {
                manifest["metadata"]["resourceVersion"] = "1".into();
                match send(&manifest).await {
                    Err(kube::Error::Api(status)) if status.code == CONFLICT => {
                        let found = api.get(&name).await.map_err(refused("read", kind, &name))?;
                        if !belongs_to(&found, kind, &name, tenant) {
                            return Err(ApplyError::Foreign { kind, name: name.clone() });
                        }
                        manifest["metadata"]["resourceVersion"] = found.metadata.resource_version.into();
                        send(&manifest).await
                    }
                    created => created,
                }
            }
        };
        self.inventory.record(kind, applied.map_err(refused("apply", kind, &name))?, Some(desired));
        count_write(kind, &name);
        Ok(())
    }

    async fn rescale(&self, tenant: &StoredTenant, object: &Object, workload: &Workload) -> Result<(), ApplyError> {
        let (Object { kind, name, .. }, replicas) = (object, &object.manifest["spec"]["replicas"]);
        if replicas.is_null() || *replicas == workload.replicas {
            return Ok(());
        }
        let patch = Patch::Merge(json!({ "spec": { "replicas": replicas } }));
        let scaled = self.api(tenant, *kind).patch(name, &PatchParams::default(), &patch).await;
        self.inventory.record(*kind, scaled.map_err(refused("scale", *kind, name))?, None);
        count_write(*kind, name);
        Ok(())
    }

    async fn prune(&self, tenant: &StoredTenant, kind: Kind, name: &str, uid: &str) -> Result<(), ApplyError> {
        let this_one = Preconditions { uid: Some(uid.to_owned()), resource_version: None };
        let deleted =
            self.api(tenant, kind).delete_opt(name, &DeleteParams::background().preconditions(this_one)).await;
        deleted.map_err(refused("delete", kind, name))?;
        self.inventory.forget(kind, uid);
        count_write(kind, name);
        Ok(())
    }

    fn api(&self, tenant: &StoredTenant, kind: Kind) -> Api<Skimmed> {
        Api::namespaced_with(self.client.clone(), tenant.namespace(), &kind.resource())
    }
}

/// Whether applying this would restart pods for a reason other than the tenant's own spec or Secrets.
pub(super) fn is_upgrade(object: &Object, children: &Children) -> bool {
    let existing = children.get(&(object.kind, object.name.clone())).map(|entry| &entry.child.detail);
    let annotations = &object.manifest["metadata"]["annotations"];
    matches!(existing, Some(Detail::Deployment(workload))
        if annotations[TEMPLATE_ANNOTATION] != workload.template && annotations[INPUTS_ANNOTATION] == workload.inputs)
}

/// It is missing from the inventory because its label was removed, or the watch is behind.
fn belongs_to(found: &Skimmed, kind: Kind, name: &str, tenant: &StoredTenant) -> bool {
    let labelled =
        found.metadata.labels.iter().flatten().any(|(key, uid)| key == TENANT_UID_LABEL && uid == tenant.uid());
    let owned = found.metadata.owner_references.iter().flatten().any(|owner| owner.uid == tenant.uid());
    labelled || owned || (kind == Kind::PersistentVolumeClaim && name.ends_with(&format!("-{:.8}", tenant.uid())))
}

/// A claim's class is fixed and its size cannot shrink, whatever the defaults have become.
fn carry_over(manifest: &mut Value, existing: &Entry, tenant: &StoredTenant) {
    let Detail::Claim { class, size } = &existing.child.detail else { return };
    manifest["spec"]["storageClassName"] = json!(class);
    let wanted = &mut manifest["spec"]["resources"]["requests"]["storage"];
    if bytes(size) > wanted.as_str().and_then(bytes) {
        *wanted = json!(size);
    }
    if existing.child.tenant_uid != tenant.uid() {
        // Of two tenants that adopt it at once, only one may succeed.
        manifest["metadata"]["resourceVersion"] = existing.resource_version.to_string().into();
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

    #[test]
    fn sizes_compare_across_units() {
        assert_eq!(["4Gi", "1Ti", "5G", "3k", "12"].map(bytes), [4 << 30, 1 << 40, 5_000_000_000, 3000, 12].map(Some));
    }
}
