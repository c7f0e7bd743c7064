//! When to fetch or read a source again.

use std::{
    path::Path,
    thread,
    time::{Duration, SystemTime},
};

use backon::{BlockingRetryable, ExponentialBuilder};

use crate::tenant::Tenant;

const DEFAULT_REFRESH_MINUTES: u32 = 60;

pub(super) fn refresh_interval(minutes: Option<u32>) -> Duration {
    Duration::from_secs(60 * u64::from(minutes.unwrap_or(DEFAULT_REFRESH_MINUTES).max(1)))
}

/// Shows each outcome in the feed's health. After a failure it tries again sooner, backing off as far as `interval`.
pub(super) fn refresh_every(
    tenant: &Tenant,
    feed: &str,
    interval: Duration,
    first_retry: Duration,
    mut refresh: impl FnMut() -> Result<(), String>,
) -> anyhow::Result<()> {
    let backoff = ExponentialBuilder::new().with_min_delay(first_retry).with_max_delay(interval).without_max_times();
    loop {
        let attempt = || {
            let outcome = refresh();
            metrics::gauge!("spoor_correlation_feed_failing", "feed" => feed.to_owned())
                .set(u8::from(outcome.is_err()));
            tenant.feeds.record_attempt(feed, outcome.clone().err());
            outcome
        };
        attempt.retry(backoff).call().map_err(anyhow::Error::msg)?;
        thread::sleep(interval);
    }
}

/// Of a file, or of anything in a directory.
pub(super) fn last_change(path: &Path) -> Option<SystemTime> {
    let entries = walkdir::WalkDir::new(path).follow_links(true).into_iter().flatten();
    entries.filter_map(|entry| entry.metadata().ok()?.modified().ok()).max()
}
