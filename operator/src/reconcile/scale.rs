//! Feeds a tenant's reports to the autoscaler, and takes its answer to the budget.

use std::collections::HashMap;

use super::{observed::Observed, operator::Operator, outcome::GpuPods, tenant_state::TenantState};
use crate::{
    api::{Component, GpuMode, StoredTenant, TenantSpec},
    autoscale::{Request, decide},
    mutex::lock,
};

pub fn gpu_pods(
    operator: &Operator,
    tenant: &StoredTenant,
    spec: &TenantSpec,
    observed: &Observed,
    state: &mut TenantState,
) -> GpuPods {
    let gpu = &spec.gpu;
    let now = operator.started.elapsed().as_secs_f64();
    let keep_seconds = if gpu.enabled() { 2 * (gpu.scale_up_seconds + gpu.scale_down_seconds) + 60 } else { 0 };
    state.meter.read(now, &observed.reports, keep_seconds.into());

    let present = observed.workload(Component::Gpu).map_or(0, |workload| workload.replicas);
    let wanted = match gpu.mode {
        _ if spec.paused => 0,
        GpuMode::External => gpu.replicas.unwrap_or(present),
        GpuMode::Auto => decide(gpu, state.gpu_pods_wanted.unwrap_or(present), &state.meter.history),
    };
    state.gpu_pods_wanted = Some(wanted);

    let request = Request { pods: wanted, priority: gpu.priority, external: gpu.mode == GpuMode::External };
    let taken = if wanted > 0 { operator.inventory.gpus_taken() } else { HashMap::new() };
    let granted = lock(&operator.budget).grant(tenant.uid(), request, &taken, now);
    GpuPods { wanted, granted }
}
