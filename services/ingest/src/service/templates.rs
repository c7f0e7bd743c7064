//! Keeps exporters' templates in the key-value bucket, for the next process and for other replicas.

use std::{convert::Infallible, time::Duration};

use anyhow::Context as _;
use async_nats::jetstream::kv::Store;
use backon::{ConstantBuilder, Retryable};
use futures::StreamExt;
use spoor_bus::Bus;
use spoor_formats::datagrams::SavedDomain;
use tokio::time::{Instant, interval, timeout};

use crate::{
    live::Collector,
    saved_domain::{self, UnreadableDomain},
};

const SAVE_INTERVAL: Duration = Duration::from_secs(1);
/// The bucket is not replicated and may come back empty, so everything is written and read afresh this often.
const SESSION: Duration = Duration::from_secs(600);
/// Under the size of a NATS message. Only a flood of templates makes a domain this large.
const MAX_DOMAIN_BYTES: usize = 512 << 10;
const LAST_SAVE_TIMEOUT: Duration = Duration::from_secs(2);
const RETRY: ConstantBuilder = ConstantBuilder::new().with_delay(SAVE_INTERVAL).without_max_times();

pub async fn share(collector: &Collector, bus: &Bus) -> Infallible {
    let mut last_problem = String::new();
    let mut log_once = |error: &anyhow::Error, _| {
        let problem = format!("{error:#}");
        if problem != last_problem {
            tracing::warn!(problem, "templates are not being shared");
        }
        last_problem = problem;
    };
    loop {
        let attempt = || session(collector, bus);
        // The retries have no limit, so this ends only when a session has run its time.
        attempt.retry(RETRY).notify(&mut log_once).await.ok();
    }
}

async fn session(collector: &Collector, bus: &Bus) -> anyhow::Result<()> {
    let store = bus.templates().await?;
    let mut updates = store.watch_with_history("domain.>").await?;
    let started = Instant::now();
    let mut save_all = true;
    let mut saves = interval(SAVE_INTERVAL);
    // The first tick is at once, and what is stored should be read before it is overwritten.
    saves.tick().await;
    while started.elapsed() < SESSION {
        tokio::select! {
            update = updates.next() => {
                let entry = update.context("the watch ended")??;
                match saved_domain::from_slice(&entry.value) {
                    Ok(saved) => collector.restore_templates(&saved),
                    Err(error) => tracing::warn!(key = entry.key, %error, "skipped saved templates"),
                }
            }
            _ = saves.tick() => {
                save(&store, collector.save_templates(save_all)).await?;
                save_all = false;
            }
        }
    }
    Ok(())
}

/// On the way out, saves what has changed since the last save.
pub async fn save_last(collector: &Collector, bus: &Bus) {
    let changed = collector.save_templates(false);
    let saving = async { save(&bus.templates().await?, changed.clone()).await };
    if !changed.is_empty() && !matches!(timeout(LAST_SAVE_TIMEOUT, saving).await, Ok(Ok(()))) {
        tracing::warn!(domains = changed.len(), "could not save the latest templates");
    }
}

async fn save(store: &Store, domains: Vec<SavedDomain>) -> anyhow::Result<()> {
    for domain in domains {
        let value = serde_json::to_vec(&saved_domain::versioned(&domain))?;
        if value.len() > MAX_DOMAIN_BYTES || holds_newer_format(store, &domain.key()).await? {
            metrics::counter!("spoor_ingest_unsaved_domains_total").increment(1);
            continue;
        }
        store.put(domain.key(), value.into()).await?;
    }
    Ok(())
}

/// During a rollout, replicas of a newer release may share the bucket.
async fn holds_newer_format(store: &Store, key: &str) -> anyhow::Result<bool> {
    let Some(stored) = store.get(key).await? else { return Ok(false) };
    Ok(matches!(saved_domain::from_slice(&stored), Err(UnreadableDomain::Newer(_))))
}
