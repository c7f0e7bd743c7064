//! Each tenant's conditions as gauges, for alert rules.

use std::{collections::HashSet, sync::Arc};

use crate::api::{FALSE, PAUSED_PHASE, StoredTenant, UNKNOWN};

#[derive(Clone, PartialEq, Eq, Hash)]
struct Series {
    gauge: &'static str,
    namespace: String,
    tenant: String,
    condition: String,
}

#[derive(Default)]
pub struct TenantMetrics {
    published: HashSet<Series>,
}

impl TenantMetrics {
    /// One gauge is 1 while a condition is false, and another while it is unknown. Both are 0
    /// for a tenant that is paused or gone, so its alerts end.
    pub fn publish(&mut self, tenants: &[Arc<StoredTenant>]) {
        let mut failing = HashSet::new();
        let mut gpu_pods = 0;
        for tenant in tenants {
            let status = tenant.parsed_status();
            gpu_pods += status.gpu.replicas;
            if status.phase == PAUSED_PHASE {
                continue;
            }
            for condition in status.conditions {
                let gauge = match condition.status.as_str() {
                    FALSE => "spoor_operator_condition_false",
                    UNKNOWN => "spoor_operator_condition_unknown",
                    _ => continue,
                };
                failing.insert(Series {
                    gauge,
                    namespace: tenant.namespace().into(),
                    tenant: tenant.name().into(),
                    condition: condition.type_,
                });
            }
        }
        for series in self.published.union(&failing) {
            let Series { gauge, namespace, tenant, condition } = series.clone();
            let labels = [("tenant_namespace", namespace), ("tenant", tenant), ("condition", condition)];
            metrics::gauge!(gauge, &labels).set(u8::from(failing.contains(series)));
        }
        self.published = failing;
        metrics::gauge!("spoor_operator_tenants").set(tenants.len() as f64);
        metrics::gauge!("spoor_operator_gpu_pods").set(gpu_pods);
    }
}
