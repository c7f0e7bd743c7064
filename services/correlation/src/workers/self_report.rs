//! Keeps what the monitor says of the outbox up to date, also while no finding comes or one is being waited for.

use std::{collections::BTreeMap, thread, time::Duration};

use spoor_correlator::{FINDINGS, SOAR, carries_alerts};

use crate::{lock::lock, tenant::Tenant};

const INTERVAL: Duration = Duration::from_secs(2);

pub(crate) fn run(tenant: &Tenant) -> anyhow::Result<()> {
    loop {
        // While the database cannot be read, the last report stands.
        if let Ok(outputs) = tenant.output_health() {
            let mut failing = BTreeMap::new();
            for (name, health) in outputs {
                let is_failing = u8::from(health.problem.is_some());
                metrics::gauge!("spoor_correlation_output_failing", "output" => name.clone()).set(is_failing);
                failing.extend(health.problem.map(|problem| (name, problem)));
            }
            tenant.monitor.set_messages_set_aside(failing.get(FINDINGS).map(|problem| format!("findings: {problem}")));
            failing.retain(|name, _| carries_alerts(name) || name == SOAR);
            *lock(&tenant.failing_outputs) = failing;
        }
        thread::sleep(INTERVAL);
    }
}
