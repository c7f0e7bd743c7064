//! The correlator behind a lock, for the service's threads to share.

use std::{
    slice,
    sync::{Condvar, Mutex, PoisonError},
    time::Duration,
};

use spoor_alerts::Alert;
use spoor_correlator::{Correlator, Event, FINDINGS, OutboxRow, SOAR, StoreError};
use spoor_findings::Finding;
use spoor_process::catch_panic;
use spoor_records::Time;

use crate::{clock::now, lock::lock};

/// A row that was set aside becomes due with no change to the database, so a waiting thread also looks this often.
const RECHECK_INTERVAL: Duration = Duration::from_secs(10);
/// A containment request that has failed is due again within seconds.
const SOAR_RECHECK_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct SharedCorrelator {
    correlator: Mutex<Correlator>,
    /// Wakes those who wait on the outbox.
    changed: Condvar,
}

impl SharedCorrelator {
    pub fn new(correlator: Correlator) -> Self {
        Self { correlator: Mutex::new(correlator), changed: Condvar::new() }
    }

    /// Runs something on the correlator at the present time, and wakes the delivery workers if it stored anything.
    pub fn with<T>(&self, work: impl FnOnce(&mut Correlator) -> Result<T, StoreError>) -> Result<T, StoreError> {
        self.at(now(), work)
    }

    pub fn at<T>(
        &self,
        time: Time,
        work: impl FnOnce(&mut Correlator) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let mut correlator = lock(&self.correlator);
        let changes_before = correlator.change_count();
        // What the time brings about is tried again at the next call. A full disk must not stop the console's reads.
        if let Err(error) = correlator.set_clock(time) {
            tracing::debug!(%error, "cannot end the suppressions that have expired");
        }
        // A panic rolls its transaction back.
        let outcome = catch_panic(|| work(&mut correlator)).unwrap_or_else(|panic| Err(StoreError::Bug(panic)));
        count_alerts(&correlator.take_alerts());
        if correlator.change_count() != changes_before {
            self.changed.notify_all();
        }
        outcome
    }

    /// All or nothing.
    pub fn try_apply(&self, findings: &[Finding], position: Option<&str>) -> Result<(), StoreError> {
        self.try_apply_at(now(), findings, position)
    }

    fn try_apply_at(&self, time: Time, findings: &[Finding], position: Option<&str>) -> Result<(), StoreError> {
        count_alerts(&self.at(time, |correlator| correlator.apply(findings, position))?);
        Ok(())
    }

    /// Sets aside any finding that fails by itself, so an error means that the database takes nothing at present.
    pub fn apply_at(&self, time: Time, findings: &[Finding], position: Option<&str>) -> Result<(), StoreError> {
        let apply = |findings: &[Finding]| self.try_apply_at(time, findings, None);
        match self.try_apply_at(time, findings, position) {
            Err(error) if !error.is_disk_full() => {
                singly(findings, apply, |finding, error| self.set_aside(&serde_json::to_string(finding)?, &error))?;
                self.try_apply_at(time, &[], position)
            }
            outcome => outcome,
        }
    }

    /// Passes over any match that fails by itself. The next search of every peer finds it again.
    pub fn take_matches_at(&self, time: Time, events: &[Event]) -> Result<(), StoreError> {
        let take = |events: &[Event]| self.at(time, |correlator| correlator.take_events(events));
        match take(events) {
            Err(error) if !error.is_disk_full() => {
                singly(events, take, |_, error| self.pass_over("store a match with intelligence", &error))
            }
            outcome => outcome,
        }
    }

    /// For failed work that comes round again by itself. It is an error only if the database takes nothing at all.
    pub fn pass_over(&self, work: &'static str, error: &StoreError) -> Result<(), StoreError> {
        self.with(|correlator| correlator.check_writable())?;
        metrics::counter!("spoor_correlation_passed_over_total").increment(1);
        tracing::error!(%error, "cannot {work}");
        Ok(())
    }

    pub fn set_aside(&self, finding: &str, error: &dyn std::error::Error) -> Result<(), StoreError> {
        self.with(|correlator| correlator.set_finding_aside(finding))?;
        metrics::counter!("spoor_correlation_set_aside_total", "output" => FINDINGS).increment(1);
        tracing::error!(%error, "set a finding aside");
        Ok(())
    }

    pub fn rehearse(&self, work: impl FnOnce(&mut Correlator)) -> Result<(), StoreError> {
        self.with(|correlator| correlator.rehearse(work))?;
        self.changed.notify_all();
        Ok(())
    }

    pub fn mark_delivered(&self, row: &OutboxRow) -> Result<(), StoreError> {
        self.with(|correlator| correlator.mark_delivered(row))?;
        // It may have been noted only in memory.
        self.changed.notify_all();
        Ok(())
    }

    /// Returns from one to `most` rows.
    pub fn wait_for_outbox_rows(&self, destination: &str, most: u32) -> Result<Vec<OutboxRow>, StoreError> {
        let interval = if destination == SOAR { SOAR_RECHECK_INTERVAL } else { RECHECK_INTERVAL };
        let mut correlator = lock(&self.correlator);
        loop {
            let rows = correlator.next_outbox_rows(destination, now(), most)?;
            if !rows.is_empty() {
                return Ok(rows);
            }
            (correlator, _) = self.changed.wait_timeout(correlator, interval).unwrap_or_else(PoisonError::into_inner);
        }
    }

    pub fn wait_until_delivered(&self, destinations: &[String], timeout: Duration) {
        let has_rows = |correlator: &mut Correlator| {
            destinations.iter().any(|destination| matches!(correlator.next_outbox_row(destination, now()), Ok(Some(_))))
        };
        drop(self.changed.wait_timeout_while(lock(&self.correlator), timeout, has_rows));
    }
}

/// Stores items that failed together one at a time, and hands over each that fails for any cause but a full disk.
fn singly<T>(
    items: &[T],
    store: impl Fn(&[T]) -> Result<(), StoreError>,
    failed: impl Fn(&T, StoreError) -> Result<(), StoreError>,
) -> Result<(), StoreError> {
    for item in items {
        match store(slice::from_ref(item)) {
            Err(error) if !error.is_disk_full() => failed(item, error)?,
            outcome => outcome?,
        }
    }
    Ok(())
}

fn count_alerts(alerts: &[Alert]) {
    metrics::counter!("spoor_correlation_alerts_total").increment(alerts.len() as u64);
}
