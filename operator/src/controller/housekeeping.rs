//! The leader's periodic work that belongs to no one tenant.

use std::time::Duration;

use tokio::sync::Notify;

use super::{installation::Installation, tenant_metrics::TenantMetrics};
use crate::reconcile::Operator;

const INTERVAL: Duration = Duration::from_secs(10);

/// Frees what deleted tenants held, publishes the gauges, and renews the installation's Secrets.
pub async fn maintain(operator: &Operator, installation: &Installation) {
    let mut metrics = TenantMetrics::default();
    let interval = INTERVAL.min(Duration::from_secs(operator.config.certificate_seconds / 12));
    loop {
        operator.forget_deleted();
        metrics.publish(&operator.tenants.state());
        tokio::time::sleep(interval).await;
        if let Err(error) = installation.maintain().await {
            tracing::warn!(error = format!("{error:#}"), "cannot maintain the installation's Secrets");
        }
    }
}

/// Compares the NATS accounts with the tenants at intervals, and at once when a tenant is deleted.
pub async fn sweep_accounts(operator: &Operator, deleted: &Notify) {
    loop {
        let connected = operator.accounts.is_connected();
        metrics::gauge!("spoor_operator_nats_connected").set(u8::from(connected));
        if connected && let Err(error) = operator.accounts.sweep(|| operator.live_tenants()).await {
            tracing::warn!(error = format!("{error:#}"), "cannot compare the NATS accounts with the tenants");
        }
        tokio::time::timeout(INTERVAL, deleted.notified()).await.ok();
    }
}
