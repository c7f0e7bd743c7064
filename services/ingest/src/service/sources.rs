//! Keeps the sources' rhythms in the key-value bucket, for the next process and for other replicas.
//!
//! Each replica merges what is there into what it knows, and writes the whole back. If two write at once, the loser's
//! part returns with its next write.

use std::{convert::Infallible, time::Duration};

use spoor_bus::Bus;
use tokio::time::{sleep, timeout};

use crate::live::Collector;

const KEY: &str = "sources";
const INTERVAL: Duration = Duration::from_secs(15);
const TIMEOUT: Duration = Duration::from_secs(2);

pub async fn share(collector: &Collector, bus: &Bus) -> Infallible {
    let mut was_failing = false;
    loop {
        let outcome = exchange(collector, bus).await;
        if let (Err(error), false) = (&outcome, was_failing) {
            tracing::warn!(problem = format!("{error:#}"), "the sources' rhythms are not being shared");
        }
        was_failing = outcome.is_err();
        sleep(if was_failing { TIMEOUT } else { INTERVAL }).await;
    }
}

pub async fn exchange(collector: &Collector, bus: &Bus) -> anyhow::Result<()> {
    let exchange = async {
        let store = bus.templates().await?;
        let stored = store.get(KEY).await?;
        if let Some(json) = &stored {
            collector.restore_sources(json)?;
        }
        let json = collector.save_sources()?;
        if stored.is_none_or(|stored| stored != json) {
            store.put(KEY, json.into()).await?;
        }
        Ok(())
    };
    timeout(TIMEOUT, exchange).await?
}
