//! Keeps the indicators fresh. A source that fails keeps its last good copy.

use std::{fs, io, path::Path, thread, time::Duration};

use spoor_correlator::{content_id, source_name};
use spoor_http::Egress;
use spoor_intel::{DEFAULT_CONFIDENCE, Fetcher, Indicators, Loader};
use spoor_records::Time;
use spoor_settings::Feed;

use super::refresh::{last_change, refresh_every, refresh_interval};
use crate::{clock::now, tenant::Tenant};

const FIRST_RETRY: Duration = Duration::from_secs(30);
const FILE_CHECK: Duration = Duration::from_secs(5);
const HOUR_MICROS: i64 = 3600 * Time::MICROS_PER_SECOND;

pub(crate) fn follow_feed(tenant: &Tenant, feed: &Feed, egress: &Egress, state: &Path) -> anyhow::Result<()> {
    let copy = state.join(format!("{}.indicators", feed.name));
    let origin = content_id(&feed.url);
    install(tenant, &feed.name, read_copy(&copy, &origin).unwrap_or_default());

    let mut fetcher = None;
    let mut fetch = || {
        let fetcher = match &mut fetcher {
            Some(fetcher) => fetcher,
            none => none.insert(Fetcher::new(feed, egress)?),
        };
        let indicators = fetcher.fetch(now())?;
        let bytes = postcard::to_stdvec(&(&origin, &indicators))?;
        install(tenant, &feed.name, indicators);
        anyhow::Ok(write_copy(&copy, &bytes)?)
    };
    let interval = refresh_interval(feed.refresh_minutes);
    refresh_every(tenant, &feed.name, interval, FIRST_RETRY, || fetch().map_err(|error| error.to_string()))
}

pub(crate) fn watch_path(tenant: &Tenant, path: &Path) -> anyhow::Result<()> {
    let name = source_name(path);
    let mut loaded_version = None;
    loop {
        // Also hourly, for indicators that have become valid.
        let version = Some((last_change(path), now().0 / HOUR_MICROS));
        if version != loaded_version {
            loaded_version = version;
            load_path(tenant, &name, path);
        }
        thread::sleep(FILE_CHECK);
    }
}

fn load_path(tenant: &Tenant, name: &str, path: &Path) {
    let mut loader = Loader::new(now(), DEFAULT_CONFIDENCE);
    let problems = loader.add_path(path);
    let indicators = loader.finish();
    if problems.is_empty() || !indicators.is_empty() {
        install(tenant, name, indicators);
    }
    let problem = (!problems.is_empty()).then(|| format!("{:.2000}", problems.join("; ")));
    tenant.feeds.record_attempt(name, problem);
}

fn install(tenant: &Tenant, name: &str, indicators: Indicators) {
    let count = indicators.len() as u64;
    metrics::gauge!("spoor_correlation_indicators", "feed" => name.to_owned()).set(count as f64);
    tenant.intelligence.set_source(name, indicators);
    tenant.feeds.set_count(name, count);
}

/// A copy belongs to its URL, so a feed that is pointed elsewhere starts empty.
fn read_copy(path: &Path, origin: &str) -> Option<Indicators> {
    let (stored_origin, indicators): (String, Indicators) = postcard::from_bytes(&fs::read(path).ok()?).ok()?;
    (stored_origin == origin).then_some(indicators)
}

fn write_copy(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Always the same name, so that kills leave no pile of partial files behind.
    let partial = path.with_extension("partial");
    let outcome = fs::write(&partial, bytes).and_then(|()| fs::rename(&partial, path));
    if outcome.is_err() {
        _ = fs::remove_file(&partial);
    }
    outcome
}
