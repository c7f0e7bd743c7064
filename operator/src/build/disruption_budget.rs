use serde_json::json;

use super::{Blueprint, Object, object, pods_of};
use crate::{api::Component, inventory::Kind};

/// Ingest pods leave one at a time. Even a single or a failing one may leave, so a drain is never blocked.
pub(super) fn build(Blueprint { tenant, .. }: &Blueprint) -> Object {
    let body = json!({ "spec": {
        "maxUnavailable": 1,
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
        "selector": { "matchLabels": pods_of(tenant, Component::Ingest) },
    }});
    object(tenant, Kind::PodDisruptionBudget, tenant.name_of(Component::Ingest), Some(Component::Ingest), body)
}
