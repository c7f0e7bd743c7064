//! Sends containment requests. They have no order to keep, so each that fails waits by itself and holds up no other.

use std::{collections::HashMap, slice, time::Duration};

use spoor_correlator::{OutboxRow, SOAR};
use spoor_delivery::{Cause, Failure};

use super::delivery_worker::{Attempt, DeliveryWorker, MAX_RETRY_AFTER, MIN_PAUSE, SendRows};
use crate::tenant::Tenant;

/// A request's pause begins at a second, and doubles up to this.
const MAX_PAUSE_SECONDS: i64 = 30;
/// After so many, a request counts as refused if the SOAR has taken another meanwhile.
const FAILURES_BEFORE_REFUSAL: u32 = 3;
const MAX_REMEMBERED: usize = 100_000;
const NOT_FOUND: u16 = 404;
const TOO_MANY_REQUESTS: u16 = 429;

struct Failing {
    failures: u32,
    /// How many requests the SOAR had taken when this one first failed.
    taken_before: u64,
}

pub(super) struct SoarWorker<'a> {
    tenant: &'a Tenant,
    worker: DeliveryWorker<'a>,
    taken: u64,
    /// By id.
    failing: HashMap<String, Failing>,
}

impl<'a> SoarWorker<'a> {
    pub fn new(tenant: &'a Tenant, worker: DeliveryWorker<'a>) -> Self {
        Self { tenant, worker, taken: 0, failing: HashMap::new() }
    }

    pub fn run(mut self, send: &mut SendRows) -> ! {
        loop {
            if let Err(failure) = self.deliver_next(send) {
                // Only a rate limit speaks for the other requests too.
                let asked = failure.retry_after.filter(|_| failure.status == Some(TOO_MANY_REQUESTS));
                self.worker.pause(asked.unwrap_or_default().clamp(MIN_PAUSE, MAX_RETRY_AFTER));
            }
        }
    }

    fn deliver_next(&mut self, send: &mut SendRows) -> Result<(), Failure> {
        let rows = self.tenant.correlator.wait_for_outbox_rows(SOAR, 1);
        for row in rows.map_err(|error| self.worker.store_failed(&error))? {
            match self.worker.attempt(slice::from_ref(&row), send) {
                Ok(attempt) => {
                    self.taken += u64::from(attempt == Attempt::Delivered);
                    self.failing.remove(&row.id);
                }
                Err(failure) => {
                    self.put_off(&row, &failure)?;
                    return Err(failure);
                }
            }
        }
        Ok(())
    }

    fn put_off(&mut self, row: &OutboxRow, failure: &Failure) -> Result<(), Failure> {
        if self.failing.len() >= MAX_REMEMBERED {
            self.failing.clear();
        }
        let failing = self.failing.entry(row.id.clone()).or_insert(Failing { failures: 0, taken_before: self.taken });
        failing.failures = failing.failures.saturating_add(1);
        let own_pause = 2_i64.saturating_pow(failing.failures - 1).min(MAX_PAUSE_SECONDS);

        // A 404 may mean a wrong path, or a device that the SOAR does not know.
        let may_be_its_own = failure.cause == Cause::Unknown || failure.status == Some(NOT_FOUND);
        let fails_alone = failing.failures >= FAILURES_BEFORE_REFUSAL && self.taken > failing.taken_before;
        if failure.cause == Cause::Message || (may_be_its_own && fails_alone) {
            self.failing.remove(&row.id);
            return self.worker.set_aside(row, &failure.with_answer());
        }
        if failure.status.is_none() {
            // Each attempt may take until its timeout, so the others could wait long for a reason of their own.
            self.worker.tell_waiting_requests(&failure.reason);
        }
        let asked: Duration = failure.retry_after.unwrap_or_default().min(MAX_RETRY_AFTER);
        let seconds = own_pause.max(asked.as_secs() as i64);
        let stored = self.tenant.correlator.with(|correlator| correlator.set_aside(row, seconds));
        stored.map_err(|error| self.worker.store_failed(&error))
    }
}
