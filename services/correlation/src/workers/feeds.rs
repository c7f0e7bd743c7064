//! Keeps the hunter's indicators fresh. A source that fails keeps its last good copy.

use std::{
    fs,
    path::Path,
    sync::atomic::Ordering,
    thread,
    time::{Duration, SystemTime},
};

use spoor_correlator::store::content_id;
use spoor_http::Egress;
use spoor_intel::{DEFAULT_CONFIDENCE, Fetcher, Indicators, Loader};
use spoor_settings::Feed;

use super::{CorrelationService, lock, note, now};

const FIRST_RETRY: Duration = Duration::from_secs(30);
const FILE_CHECK: Duration = Duration::from_secs(5);

pub(super) fn follow(desk: &CorrelationService, feed: &Feed, egress: &Egress, state: &Path) {
    // A copy belongs to its URL, so a feed that is pointed elsewhere starts empty.
    let (copy, origin) = (state.join(format!("{}.indicators", feed.name)), content_id(&feed.url));
    let saved = fs::read(&copy).ok().and_then(|bytes| postcard::from_bytes::<(String, Indicators)>(&bytes).ok());
    install(desk, &feed.name, saved.filter(|(from, _)| *from == origin).unwrap_or_default().1);

    let interval = Duration::from_secs(60 * u64::from(feed.refresh_minutes.unwrap_or(60).max(1)));
    let (mut fetcher, mut retry) = (None, FIRST_RETRY);
    loop {
        let mut refresh = || {
            let fetcher = match &mut fetcher {
                Some(fetcher) => fetcher,
                none => none.insert(Fetcher::new(feed, egress)?),
            };
            let indicators = fetcher.fetch(now())?;
            let bytes = postcard::to_stdvec(&(&origin, &indicators))?;
            install(desk, &feed.name, indicators);
            // Under one name, so that kills leave no pile of halves behind.
            let partial = copy.with_extension("partial");
            let saved = fs::write(&partial, bytes).and_then(|()| fs::rename(&partial, &copy));
            anyhow::Ok(saved.inspect_err(|_| drop(fs::remove_file(&partial)))?)
        };
        let problem = refresh().err().map(|error| error.to_string());
        let pause = if problem.is_some() { retry.min(interval) } else { interval };
        retry = if problem.is_some() { pause * 2 } else { FIRST_RETRY };
        metrics::gauge!("spoor_correlation_feed_failing", "feed" => feed.name.clone()).set(u8::from(problem.is_some()));
        note(&desk.feeds, &feed.name, problem);
        thread::sleep(pause);
    }
}

pub(super) fn watch(desk: &CorrelationService, path: &Path) {
    let (name, mut loaded) = (spoor_correlator::hunt::source_name(path), None);
    loop {
        // Also hourly, for indicators that have become valid.
        let version = (last_change(path), now().0 / 3_600_000_000);
        if loaded.replace(version) != Some(version) {
            let mut loader = Loader::new(now(), DEFAULT_CONFIDENCE);
            let problems = loader.add_path(path);
            let indicators = loader.finish();
            if problems.is_empty() || !indicators.is_empty() {
                install(desk, &name, indicators);
            }
            note(&desk.feeds, &name, (!problems.is_empty()).then(|| format!("{:.2000}", problems.join("; "))));
        }
        thread::sleep(FILE_CHECK);
    }
}

pub(super) fn last_change(path: &Path) -> Option<SystemTime> {
    let entries = walkdir::WalkDir::new(path).follow_links(true).into_iter().flatten();
    entries.filter_map(|entry| entry.metadata().ok()?.modified().ok()).max()
}

fn install(desk: &CorrelationService, name: &str, indicators: Indicators) {
    let count = indicators.len() as u64;
    metrics::gauge!("spoor_correlation_indicators", "feed" => name.to_owned()).set(count as f64);
    lock(&desk.hunter).set_source(name, indicators);
    lock(&desk.feeds).entry(name.to_owned()).or_default().count = count;
    desk.hunt_afresh.store(true, Ordering::SeqCst);
}
