//! Keeps the indicators fresh. A source that fails keeps its last good copy, also across a restart.

use std::{path::Path, thread, time::Duration};

use spoor_correlator::{content_id, source_name};
use spoor_files::FileWatch;
use spoor_http::Egress;
use spoor_intel::{FetchError, Fetcher, Indicators, LastGood};
use spoor_records::Time;
use spoor_settings::Feed;

use super::refresh::{last_change, record_refresh, refresh_every, refresh_interval};
use crate::{clock::now, tenant::Tenant};

const FIRST_RETRY: Duration = Duration::from_secs(30);
const FILE_CHECK: Duration = Duration::from_secs(5);
const HOUR_MICROS: i64 = 3600 * Time::MICROS_PER_SECOND;

pub(crate) fn follow_feed(tenant: &Tenant, feed: &Feed, egress: &Egress, state: &Path) -> anyhow::Result<()> {
    let mut last_good = LastGood::read(state.join(format!("{}.indicators", feed.name)), content_id(&feed.url));
    install(tenant, &feed.name, last_good.indicators());

    let secrets: Vec<_> = feed.token.iter().chain(&feed.ca).map(|secret| egress.secret_path(secret)).collect();
    let mut watch = FileWatch::new(secrets.clone());
    let mut fetcher = None;
    let mut fetch = || {
        if watch.take_change() {
            fetcher = None;
        }
        let fetcher = match &mut fetcher {
            Some(fetcher) => fetcher,
            none => none.insert(Fetcher::new(feed, egress)?),
        };
        let mut loader = fetcher.loader(now()).after(last_good.history());
        let fetched = fetcher.fetch_into(&mut loader);
        last_good.note_seen(loader.outline());
        if let Err(error) = fetched {
            if matches!(&error, FetchError::Load(error) if error.is_doubt()) {
                let (indicators, saved) = last_good.add_to(loader);
                install(tenant, &feed.name, Some(indicators));
                saved?;
            }
            return Err(error.into());
        }
        let indicators = loader.finish();
        install(tenant, &feed.name, Some(indicators.clone()));
        anyhow::Ok(last_good.replace(indicators)?)
    };
    let interval = refresh_interval(feed.refresh_minutes);
    refresh_every(tenant, &feed.name, secrets, interval, FIRST_RETRY, || fetch().map_err(|error| format!("{error:#}")))
}

pub(crate) fn watch_path(tenant: &Tenant, path: &Path, state: &Path) -> anyhow::Result<()> {
    let name = source_name(path);
    let mut last_good = LastGood::of_path(state, path);
    let mut loaded_version = None;
    let mut last_problem = None;
    loop {
        // Also hourly, for indicators that have become valid.
        let version = Some((last_change(path), now().0 / HOUR_MICROS));
        if version != loaded_version {
            let (indicators, problems) = last_good.load_path(path, now());
            install(tenant, &name, Some(indicators));
            // Whoever shows a source's problem puts its name first.
            let own_path = format!("{}: ", path.display());
            let problems: Vec<_> = problems.iter().map(|text| text.strip_prefix(&own_path).unwrap_or(text)).collect();
            let problem = (!problems.is_empty()).then(|| format!("{:.2000}", problems.join("; ")));
            record_refresh(tenant, &name, problem.clone());
            // A new problem gets a second look: the file may have been half written, or may really have shrunk.
            if problem.is_none() || problem == last_problem {
                loaded_version = version;
            }
            last_problem = problem;
        }
        thread::sleep(FILE_CHECK);
    }
}

/// A source that has never loaded is not installed, since an empty one would withdraw what it listed.
fn install(tenant: &Tenant, name: &str, indicators: Option<Indicators>) {
    let count = indicators.as_ref().map_or(0, Indicators::len) as u64;
    metrics::gauge!("spoor_correlation_indicators", "feed" => name.to_owned()).set(count as f64);
    if let Some(indicators) = indicators {
        tenant.intelligence.set_source(name, indicators);
    }
    tenant.feeds.set_count(name, count);
}
