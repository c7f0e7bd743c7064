//! Each tenant's conditions as gauges, for alert rules.

use std::{collections::HashSet, sync::Arc};

use crate::{api::StoredTenant, reconcile::status};

/// Namespace, tenant and condition.
type Series = (String, String, String);

#[derive(Default)]
pub struct TenantMetrics {
    published: HashSet<Series>,
}

impl TenantMetrics {
    /// The gauge is 1 while a condition is false. It is 0 for a tenant that is paused or gone, so its alerts end.
    pub fn publish(&mut self, tenants: &[Arc<StoredTenant>]) {
        let mut failing = HashSet::new();
        let mut gpu_pods = 0;
        for tenant in tenants {
            let status = status::stored(tenant);
            gpu_pods += status.gpu.replicas;
            let conditions = status.conditions.into_iter().filter(|condition| condition.status == "False");
            let series = conditions.map(|it| (tenant.namespace().to_owned(), tenant.name().to_owned(), it.type_));
            failing.extend(series.filter(|_| status.phase != "Paused"));
        }
        for series in self.published.union(&failing) {
            let (namespace, tenant, condition) = series.clone();
            let labels = [("tenant_namespace", namespace), ("tenant", tenant), ("condition", condition)];
            metrics::gauge!("spoor_operator_condition_false", &labels).set(u8::from(failing.contains(series)));
        }
        self.published = failing;
        metrics::gauge!("spoor_operator_tenants").set(tenants.len() as f64);
        metrics::gauge!("spoor_operator_gpu_pods").set(gpu_pods);
    }
}
