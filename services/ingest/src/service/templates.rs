//! Keeps exporters' templates in the key-value bucket, for the next process and for other replicas.

use std::{convert::Infallible, time::Duration};

use anyhow::Context as _;
use async_nats::jetstream::kv::Store;
use futures::StreamExt;
use spoor_bus::Bus;
use spoor_formats::datagrams::SavedDomain;
use tokio::time::{Instant, interval, sleep, timeout};

use crate::live::Collector;

const SAVE_INTERVAL: Duration = Duration::from_secs(1);
/// The bucket is not replicated and may come back empty, so everything is written and read afresh this often.
const SESSION: Duration = Duration::from_secs(600);
/// Under the size of a NATS message. Only a flood of templates makes a domain this large.
const MAX_DOMAIN_BYTES: usize = 512 << 10;

pub async fn share(collector: &Collector, bus: &Bus) -> Infallible {
    let mut last_problem = String::new();
    loop {
        if let Err(error) = session(collector, bus).await {
            let problem = format!("{error:#}");
            if problem != last_problem {
                tracing::warn!(problem, "templates are not being shared");
            }
            last_problem = problem;
            sleep(SAVE_INTERVAL).await;
        }
    }
}

async fn session(collector: &Collector, bus: &Bus) -> anyhow::Result<()> {
    let store = bus.templates().await?;
    let mut updates = store.watch_with_history("domain.>").await?;
    let (started, mut all) = (Instant::now(), true);
    let mut saves = interval(SAVE_INTERVAL);
    // The first tick is at once, and what is stored should be read before it is overwritten.
    saves.tick().await;
    while started.elapsed() < SESSION {
        tokio::select! {
            update = updates.next() => {
                let entry = update.context("the watch ended")??;
                match serde_json::from_slice(&entry.value) {
                    Ok(saved) => collector.restore_templates(&saved),
                    Err(error) => tracing::warn!(key = entry.key, %error, "skipped saved templates"),
                }
            }
            _ = saves.tick() => save(&store, collector.save_templates(std::mem::take(&mut all))).await?,
        }
    }
    Ok(())
}

/// On the way out, saves what has changed since the last save.
pub async fn save_last(collector: &Collector, bus: &Bus) {
    let changed = collector.save_templates(false);
    let saving = async { save(&bus.templates().await?, changed.clone()).await };
    if !changed.is_empty() && !matches!(timeout(Duration::from_secs(2), saving).await, Ok(Ok(()))) {
        tracing::warn!(domains = changed.len(), "could not save the latest templates");
    }
}

async fn save(store: &Store, domains: Vec<SavedDomain>) -> anyhow::Result<()> {
    for domain in domains {
        match serde_json::to_vec(&domain)? {
            value if value.len() <= MAX_DOMAIN_BYTES => drop(store.put(domain.key(), value.into()).await?),
            _ => metrics::counter!("spoor_ingest_unsaved_domains_total").increment(1),
        }
    }
    Ok(())
}
