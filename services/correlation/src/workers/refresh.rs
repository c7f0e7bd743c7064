//! When to fetch or read a source again.

use std::{
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use backon::{BackoffBuilder, ExponentialBuilder};
use spoor_files::FileWatch;
use spoor_process::catch_panic;

use crate::tenant::Tenant;

const DEFAULT_REFRESH_MINUTES: u32 = 60;

pub(super) fn refresh_interval(minutes: Option<u32>) -> Duration {
    Duration::from_secs(60 * u64::from(minutes.unwrap_or(DEFAULT_REFRESH_MINUTES).max(1)))
}

/// Shows each outcome in the feed's health. After a failure it tries again sooner, backing off as far as `interval`,
/// and at once when one of its `secrets` changes.
pub(super) fn refresh_every(
    tenant: &Tenant,
    feed: &str,
    secrets: Vec<PathBuf>,
    interval: Duration,
    first_retry: Duration,
    mut refresh: impl FnMut() -> Result<(), String>,
) -> ! {
    let backoff = ExponentialBuilder::new().with_min_delay(first_retry).with_max_delay(interval).without_max_times();
    let mut retries = backoff.build();
    let mut secrets = FileWatch::new(secrets);
    loop {
        let problem = catch_panic(&mut refresh).flatten().err();
        if problem.is_none() {
            retries = backoff.build();
        }
        let pause = if problem.is_some() { retries.next().unwrap_or(interval) } else { interval };
        record_refresh(tenant, feed, problem);
        secrets.sleep(pause);
    }
}

pub(super) fn record_refresh(tenant: &Tenant, feed: &str, problem: Option<String>) {
    metrics::gauge!("spoor_correlation_feed_failing", "feed" => feed.to_owned()).set(u8::from(problem.is_some()));
    tenant.feeds.record_attempt(feed, problem);
}

/// Of a file, or of anything in a directory.
pub(super) fn last_change(path: &Path) -> Option<SystemTime> {
    let entries = walkdir::WalkDir::new(path).follow_links(true).into_iter().flatten();
    entries.filter_map(|entry| entry.metadata().ok()?.modified().ok()).max()
}
