//! The correlator behind a lock, for the service's threads to share.

use std::{
    sync::{Condvar, Mutex, PoisonError},
    time::Duration,
};

use spoor_alerts::Alert;
use spoor_correlator::{Correlator, OutboxRow, StoreError};
use spoor_findings::Finding;

use crate::{clock::now, lock::lock};

/// A row that was set aside becomes due with no change to the database, so a waiting thread also looks this often.
const RECHECK_INTERVAL: Duration = Duration::from_secs(60);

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
        let mut correlator = lock(&self.correlator);
        let changes_before = correlator.change_count();
        let outcome = correlator.set_clock(now()).and_then(|()| work(&mut correlator));
        count_alerts(&correlator.take_alerts());
        if correlator.change_count() != changes_before {
            self.changed.notify_all();
        }
        outcome
    }

    pub fn apply(&self, findings: &[Finding], position: Option<&str>) -> Result<(), StoreError> {
        count_alerts(&self.with(|correlator| correlator.apply(findings, position))?);
        Ok(())
    }

    pub fn wait_for_outbox_row(&self, destination: &str) -> Result<OutboxRow, StoreError> {
        let mut correlator = lock(&self.correlator);
        loop {
            if let Some(row) = correlator.next_outbox_row(destination, now())? {
                return Ok(row);
            }
            (correlator, _) =
                self.changed.wait_timeout(correlator, RECHECK_INTERVAL).unwrap_or_else(PoisonError::into_inner);
        }
    }

    pub fn wait_until_delivered(&self, destination: &str, timeout: Duration) {
        let has_rows =
            |correlator: &mut Correlator| matches!(correlator.next_outbox_row(destination, now()), Ok(Some(_)));
        drop(self.changed.wait_timeout_while(lock(&self.correlator), timeout, has_rows));
    }
}

fn count_alerts(alerts: &[Alert]) {
    metrics::counter!("spoor_correlation_alerts_total").increment(alerts.len() as u64);
}
