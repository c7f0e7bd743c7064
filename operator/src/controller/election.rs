//! Lets one replica of the operator work while the others stand by.

use std::time::Duration;

use anyhow::Context as _;
use futures::FutureExt;
use kube::Client;
use kube_lease_manager::LeaseManagerBuilder;
use spoor_process::Context;

use crate::config::Config;

const LEASE_SECONDS: u64 = 20;
/// The leader renews its lease this long before it would lapse.
const RENEWAL_MARGIN_SECONDS: u64 = 10;
const RELEASE_TIMEOUT: Duration = Duration::from_secs(5);

/// Starts `work` once this replica holds the lease, and ends it when the lease is lost or the process shuts down.
pub async fn run_as_leader(
    client: Client,
    config: &Config,
    identity: &str,
    context: &Context,
    work: impl Future<Output = anyhow::Result<()>>,
) -> anyhow::Result<()> {
    let lease = LeaseManagerBuilder::new(client.clone(), format!("{}-operator", config.name));
    let lease = lease
        .with_namespace(&config.namespace)
        .with_identity(identity)
        .with_duration(LEASE_SECONDS)
        .with_grace(RENEWAL_MARGIN_SECONDS);
    let (mut leading, election) = lease.build().await.context("cannot join the leader election")?.watch().await;
    context.monitor.set_ready(true);

    let term = async {
        leading.wait_for(|leading| *leading).await?;
        tracing::info!(identity, "leading");
        metrics::gauge!("spoor_operator_leader").set(1);
        tokio::select! {
            outcome = work => outcome,
            // The caches and queues of a former leader are worth nothing, so it starts afresh.
            _ = leading.wait_for(|leading| !*leading).map(drop) => anyhow::bail!("lost the leader election"),
        }
    };
    let outcome = context.shutdown.run_until_cancelled(term).await.unwrap_or(Ok(()));
    // Closing the channel releases the lease, so that a successor need not wait for it to lapse.
    drop(leading);
    tokio::time::timeout(RELEASE_TIMEOUT, election).await.ok();
    outcome
}
