//! Empties one destination's part of the outbox, in order, retrying for ever.

use std::{thread, time::Duration};

use backon::{BlockingRetryable, ConstantBuilder, ExponentialBuilder};
use spoor_correlator::{OutboxRow, SOAR, StoreError};
use spoor_delivery::Failure;

use crate::tenant::Tenant;

/// Jitter adds up to as much again, so a pause is a minute at most. It keeps hundreds of tenants from meeting a
/// recovering SIEM in the same instant.
const SEND_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_delay(Duration::from_secs(30))
    .with_jitter()
    .without_max_times();
const OPEN_BACKOFF: ConstantBuilder = ConstantBuilder::new().with_delay(Duration::from_secs(60)).without_max_times();
const STORE_BACKOFF: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_millis(500)).without_max_times();
/// A destination may ask for a longer pause, up to this.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(900);

type SendRow<'a> = dyn FnMut(&OutboxRow) -> Result<(), Failure> + 'a;

pub(super) struct DeliveryWorker<'a> {
    tenant: &'a Tenant,
    destination: &'a str,
}

impl<'a> DeliveryWorker<'a> {
    pub fn new(tenant: &'a Tenant, destination: &'a str) -> Self {
        Self { tenant, destination }
    }

    /// Tries until it works, since what is missing may be a Secret that is mounted later.
    pub fn open<T>(&self, open: impl FnMut() -> anyhow::Result<T>) -> anyhow::Result<T> {
        open.retry(OPEN_BACKOFF).notify(|error, _| self.record(Some(error.to_string()))).call()
    }

    pub fn run(&self, send: &mut SendRow) -> ! {
        loop {
            let attempt = || {
                let outcome = self.deliver_next(send);
                self.count(&outcome);
                outcome
            };
            // The only failure that gets through is that of a row which was set aside, and the next need not wait.
            _ = attempt
                .retry(SEND_BACKOFF)
                .when(|failure| !failure.this_message_only)
                .notify(honour_retry_after)
                .call();
        }
    }

    fn deliver_next(&self, send: &mut SendRow) -> Result<(), Failure> {
        let correlator = &self.tenant.correlator;
        let row = correlator.wait_for_outbox_row(self.destination)?;
        if self.destination == SOAR && !correlator.with(|correlator| correlator.may_send_request(&row))? {
            return Ok(());
        }
        if let Err(failure) = send(&row) {
            if self.destination == SOAR {
                let Failure { reason, this_message_only, .. } = &failure;
                correlator.with(|correlator| correlator.note_request_failure(&row, reason, *this_message_only))?;
            }
            if failure.this_message_only {
                correlator.with(|correlator| correlator.set_aside(&row))?;
            }
            return Err(failure);
        }
        // While the disk is full, sending the row again and again would only flood the destination.
        let mark_delivered = || correlator.with(|correlator| correlator.mark_delivered(&row));
        let report = |error: &StoreError, _| self.record(Some(error.to_string()));
        Ok(mark_delivered.retry(STORE_BACKOFF).notify(report).call()?)
    }

    fn count(&self, outcome: &Result<(), Failure>) {
        let output = self.destination.to_owned();
        let result = if outcome.is_ok() { "delivered" } else { "failed" };
        metrics::counter!("spoor_correlation_deliveries_total", "output" => output, "result" => result).increment(1);
        self.record(outcome.as_ref().err().map(|failure| failure.reason.clone()));
    }

    fn record(&self, problem: Option<String>) {
        self.tenant.outputs.record_attempt(self.destination, problem);
    }
}

/// Waits for whatever the destination asked for beyond the pause that is about to be made.
fn honour_retry_after(failure: &Failure, pause: Duration) {
    if let Some(asked) = failure.retry_after {
        thread::sleep(asked.min(MAX_RETRY_AFTER).saturating_sub(pause));
    }
}
