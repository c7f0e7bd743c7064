//! Tells the log when the graph's limits leave out much of the traffic.

use std::{
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use spoor_findings::DetectorStatus;

const INTERVAL: Duration = Duration::from_secs(3600);

/// At most once an hour in each process.
pub fn warn_of_limits(status: &DetectorStatus) {
    static LAST_WARNED: Mutex<Option<Instant>> = Mutex::new(None);
    let mut last_warned = LAST_WARNED.lock().unwrap_or_else(PoisonError::into_inner);
    if last_warned.is_some_and(|time| time.elapsed() < INTERVAL) {
        return;
    }
    for problem in status.limit_problems() {
        tracing::warn!(problem, "the graph is at a limit");
        *last_warned = Some(Instant::now());
    }
}
