//! A tenant's status, as a function of what was seen and done.

use super::conditions::conditions;
use crate::{
    api::{COMPONENT_LABEL, Component, Figures, GpuStatus, PAUSED_PHASE, StoredTenant, TENANT_UID_LABEL, TenantStatus},
    reconcile::{observed::Observed, outcome::Outcome},
};

/// The status that goes with what was seen. It equals `before` if nothing has changed.
pub fn describe(
    tenant: &StoredTenant,
    observed: &Observed,
    outcome: &Outcome,
    flows_per_second: Option<f64>,
    before: &TenantStatus,
) -> TenantStatus {
    let generation = tenant.metadata.generation.unwrap_or_default();
    let graph = observed.graph_report();
    TenantStatus {
        observed_generation: generation,
        conditions: conditions(observed, outcome, generation, before),
        phase: phase(observed, outcome),
        model_digest: graph.map(|graph| graph.model_digest.clone()),
        nats_account: outcome.account.clone().ok().or_else(|| before.nats_account.clone()),
        // An invalid spec leaves the Ingress as it was, and so the claim.
        ingress: match &outcome.spec {
            Ok(_) => outcome.ingress.as_ref().map(|standing| standing.claim.clone()),
            Err(_) => before.ingress.clone(),
        },
        gpu: GpuStatus {
            wanted: outcome.gpu_pods.wanted,
            replicas: observed.pods(Component::Gpu).count() as u32,
            ready: observed.workload(Component::Gpu).map_or(0, |workload| workload.ready),
            selector: format!("{TENANT_UID_LABEL}={},{COMPONENT_LABEL}={}", tenant.uid(), Component::Gpu.name()),
        },
        figures: Figures {
            flows_per_second: flows_per_second.map(|rate| rate.ceil() as u64),
            hosts: graph.map(|graph| graph.detector.hosts),
            open_campaigns: observed.correlation_report().map(|correlation| correlation.open_campaigns),
            learning_percent: graph.map(|graph| (graph.detector.learning_progress * 100.0) as u32),
        },
    }
}

fn phase(observed: &Observed, outcome: &Outcome) -> String {
    if outcome.spec.as_ref().is_ok_and(|spec| spec.paused) {
        return PAUSED_PHASE.into();
    }
    match observed.graph_report() {
        Some(graph) => format!("{:?}", graph.detector.phase),
        None => "Starting".into(),
    }
}
