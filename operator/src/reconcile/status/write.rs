//! Writes a tenant's status when it has changed, and records the Events that go with the change.

use std::time::{Duration, Instant};

use kube::{
    Api, Resource,
    api::{ObjectMeta, Patch, PatchParams, TypeMeta},
    runtime::events::Event,
};
use serde::Serialize;

use super::{describe::describe, events::events};
use crate::{
    api::{FIELD_MANAGER, Figures, StoredTenant, TenantStatus},
    inventory::resource_version,
    reconcile::{
        observed::Observed,
        operator::Operator,
        outcome::Outcome,
        tenant_state::{TenantState, WrittenStatus},
    },
};

#[derive(Debug, Serialize)]
struct StatusPatch<'a> {
    #[serde(flatten)]
    types: TypeMeta,
    metadata: ObjectMeta,
    status: &'a TenantStatus,
}

impl<'a> StatusPatch<'a> {
    /// The UID keeps it from reaching a later tenant of the same name.
    fn new(tenant: &StoredTenant, status: &'a TenantStatus) -> Self {
        let metadata = ObjectMeta { uid: Some(tenant.uid().into()), ..Default::default() };
        Self { types: TypeMeta::resource::<StoredTenant>(), metadata, status }
    }
}

pub async fn write(
    operator: &Operator,
    tenant: &StoredTenant,
    observed: &Observed,
    outcome: &Outcome,
    state: &mut TenantState,
) -> Result<(), kube::Error> {
    let before = match &state.written {
        Some(written) if written.resource_version > resource_version(&tenant.metadata) => written.status.clone(),
        _ => tenant.parsed_status(),
    };
    let status = describe(tenant, observed, outcome, state.meter.flows_per_second, &before);
    if status == before {
        return Ok(());
    }
    let only_figures_changed = without_figures(&status) == without_figures(&before);
    let last_write = state.written.as_ref().map_or(operator.started, |written| written.at);
    if only_figures_changed && last_write.elapsed() < Duration::from_secs(operator.config.status_refresh_seconds) {
        return Ok(());
    }

    let api: Api<StoredTenant> = Api::namespaced(operator.client.clone(), tenant.namespace());
    let patch = Patch::Apply(StatusPatch::new(tenant, &status));
    let updated = api.patch_status(tenant.name(), &PatchParams::apply(FIELD_MANAGER).force(), &patch).await?;
    metrics::counter!("spoor_operator_writes_total", "kind" => "Status").increment(1);
    for event in events(&before, &status) {
        publish(operator, tenant, &event).await;
    }
    state.written =
        Some(WrittenStatus { status, resource_version: resource_version(&updated.metadata), at: Instant::now() });
    Ok(())
}

/// The messages of these conditions come from the pods, and may quote figures.
fn without_figures(status: &TenantStatus) -> TenantStatus {
    let mut status = TenantStatus { figures: Figures::default(), ..status.clone() };
    for condition in &mut status.conditions {
        if matches!(condition.type_.as_str(), "SeeingHosts" | "KeepingUp" | "Delivering") {
            condition.message.clear();
        }
    }
    status
}

async fn publish(operator: &Operator, tenant: &StoredTenant, event: &Event) {
    tracing::info!(namespace = tenant.namespace(), tenant = tenant.name(), reason = event.reason, note = event.note);
    metrics::counter!("spoor_operator_writes_total", "kind" => "Event").increment(1);
    if let Err(error) = operator.events.publish(event, &tenant.object_ref(&())).await {
        tracing::warn!(%error, "cannot record an Event");
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_patch_leaves_out_what_is_unknown() {
        let tenant: StoredTenant =
            serde_json::from_value(json!({ "metadata": { "name": "acme", "uid": "1" } })).unwrap();
        let status = json!({
            "observedGeneration": 0, "conditions": [], "phase": "", "figures": {},
            "gpu": { "wanted": 0, "replicas": 0, "ready": 0, "selector": "" },
        });
        let expected = json!({
            "apiVersion": "spoor.dev/v1alpha1", "kind": "TenantDetector", "metadata": { "uid": "1" }, "status": status,
        });
        assert_eq!(json!(StatusPatch::new(&tenant, &TenantStatus::default())), expected);
    }
}
