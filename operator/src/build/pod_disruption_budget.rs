//! Ingest pods leave one at a time. Even a single or a failing one may leave, so a drain is never blocked.

use k8s_openapi::{
    api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec},
    apimachinery::pkg::util::intstr::IntOrString,
};

use super::metadata;
use crate::api::{Component, StoredTenant};

pub fn build(tenant: &StoredTenant) -> PodDisruptionBudget {
    let spec = PodDisruptionBudgetSpec {
        selector: Some(metadata::selector(tenant, Component::Ingest)),
        max_unavailable: Some(IntOrString::Int(1)),
        min_available: None,
        unhealthy_pod_eviction_policy: Some("AlwaysAllow".into()),
    };
    PodDisruptionBudget { metadata: metadata::of_component(tenant, Component::Ingest), spec: Some(spec), status: None }
}
