//! Empties one destination's part of the outbox, in order. It waits out an outage, and goes round a row that fails alone.

use std::{collections::HashMap, path::PathBuf, slice, time::Duration};

use backon::{BackoffBuilder, BlockingRetryable, ConstantBuilder, ExponentialBuilder};
use spoor_correlator::{MAX_SET_ASIDE_SECONDS, OutboxRow, SOAR, StoreError};
use spoor_delivery::{Cause, Failure};
use spoor_files::FileWatch;
use spoor_process::catch_panic;

use crate::tenant::Tenant;

pub(super) const MIN_PAUSE: Duration = Duration::from_millis(250);
/// Jitter adds up to as much again, so a pause is a minute at most. It keeps hundreds of tenants from meeting a
/// recovering SIEM in the same instant.
const SEND_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(MIN_PAUSE)
    .with_max_delay(Duration::from_secs(30))
    .with_jitter()
    .without_max_times();
const OPEN_PAUSE: Duration = Duration::from_secs(60);
const STORE_BACKOFF: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_millis(500)).without_max_times();
/// A destination may ask for a longer pause, up to this.
pub(super) const MAX_RETRY_AFTER: Duration = Duration::from_secs(900);
/// After so many failures in a row that may be the row's own, another row is tried. Sooner, a hiccup would reorder them.
const FAILURES_BEFORE_PROBE: u32 = 5;
/// It doubles with each further refusal.
const FIRST_SET_ASIDE_SECONDS: i64 = 30;
const MAX_REMEMBERED_REFUSALS: usize = 10_000;
/// So many waiting requests say that the SOAR cannot be reached, before their own turn has come.
const MAX_TOLD_IN_ADVANCE: u32 = 100;

type SendRow<'a> = dyn FnMut(&OutboxRow) -> Result<(), Failure> + 'a;
pub(super) type SendRows<'a> = dyn FnMut(&[OutboxRow]) -> Result<(), Failure> + 'a;

#[derive(PartialEq, Eq)]
pub(super) enum Attempt {
    Delivered,
    /// It has left the outbox unsent.
    Recalled,
}

pub(super) struct DeliveryWorker<'a> {
    tenant: &'a Tenant,
    destination: &'a str,
    /// A corrected Secret ends a pause.
    secrets: FileWatch,
    /// Rows go in batches only while this holds, so that a failure can be laid to one row.
    last_succeeded: bool,
    /// Since a row was last delivered or set aside.
    failures: u32,
    /// How far behind the failing row the next probe lies.
    probe_offset: u32,
    /// By id, the last pause of each row that is set aside.
    set_aside_seconds: HashMap<String, i64>,
}

impl<'a> DeliveryWorker<'a> {
    pub fn new(tenant: &'a Tenant, destination: &'a str) -> Self {
        Self {
            tenant,
            destination,
            secrets: FileWatch::new([]),
            last_succeeded: false,
            failures: 0,
            probe_offset: 1,
            set_aside_seconds: HashMap::new(),
        }
    }

    /// Tries until it works, since what is missing may be a Secret that is mounted later.
    pub fn open<T, F: Fn() -> anyhow::Result<T>>(&mut self, secrets: Vec<PathBuf>, open: F) -> Client<T, F> {
        self.secrets = FileWatch::new(secrets.clone());
        let mut client = Client { secrets: FileWatch::new(secrets), open, opened: None };
        while let Err(failure) = client.current() {
            self.tell_waiting_requests(&failure.reason);
            self.tenant.outputs.record_attempt(self.destination, Some(failure.reason));
            self.secrets.sleep(OPEN_PAUSE);
        }
        self.tenant.outputs.clear_problem(self.destination);
        client
    }

    pub fn run(self, send: &mut SendRow) -> ! {
        self.run_in_batches(1, &mut |rows| rows.iter().try_for_each(&mut *send))
    }

    pub fn run_in_batches(mut self, batch_size: u32, send: &mut SendRows) -> ! {
        let mut backoff = SEND_BACKOFF.build();
        loop {
            let outcome = self.deliver_next(if self.last_succeeded { batch_size } else { 1 }, send);
            self.last_succeeded = outcome.is_ok();
            if self.failures == 0 {
                backoff = SEND_BACKOFF.build();
            }
            if let Err(failure) = outcome
                && failure.cause != Cause::Message
            {
                let asked = failure.retry_after.unwrap_or_default().min(MAX_RETRY_AFTER);
                self.pause(backoff.next().unwrap_or(MIN_PAUSE).max(asked));
            }
        }
    }

    pub fn pause(&mut self, duration: Duration) {
        self.secrets.sleep(duration);
    }

    fn deliver_next(&mut self, most: u32, send: &mut SendRows) -> Result<(), Failure> {
        let rows = self.tenant.correlator.wait_for_outbox_rows(self.destination, most);
        let rows = rows.map_err(|error| self.store_failed(&error))?;
        let Err(mut failure) = self.attempt(&rows, send) else { return Ok(()) };
        let [row] = rows.as_slice() else { return Err(failure) };

        if failure.cause == Cause::Unknown && !row.is_set_aside && self.takes_another_row(send) {
            // It may have recovered just then.
            let Err(again) = self.attempt(&rows, send) else { return Ok(()) };
            let cause = if again.cause == Cause::Unknown { Cause::Message } else { again.cause };
            failure = Failure { cause, ..again };
        }
        if failure.cause == Cause::Message || (failure.cause == Cause::Unknown && row.is_set_aside) {
            self.set_aside(row, &failure.reason)?;
        }
        Err(failure)
    }

    /// Delivers one of the rows behind a failing one, if it can. It looks further back each time, since the next few
    /// may be later alerts of the same campaign, and fail for the same reason.
    fn takes_another_row(&mut self, send: &mut SendRows) -> bool {
        if self.failures < FAILURES_BEFORE_PROBE {
            return false;
        }
        let row_at = |offset| Some((offset, self.waiting_rows(offset, 1).pop()?));
        let Some((offset, probe)) = row_at(self.probe_offset).or_else(|| row_at(1)) else { return false };
        self.probe_offset = offset.saturating_mul(2);
        self.attempt(slice::from_ref(&probe), send) == Ok(Attempt::Delivered)
    }

    fn waiting_rows(&self, offset: u32, most: u32) -> Vec<OutboxRow> {
        let rows = self.tenant.correlator.with(|correlator| correlator.waiting_rows(self.destination, offset, most));
        rows.unwrap_or_default()
    }

    /// A containment request is checked again just before it goes, since its target may have been protected meanwhile.
    fn is_recalled(&mut self, row: &OutboxRow) -> Result<bool, Failure> {
        if self.destination != SOAR {
            return Ok(false);
        }
        match self.tenant.correlator.with(|correlator| correlator.may_send_request(row)) {
            Ok(may_send) => Ok(!may_send),
            Err(error @ StoreError::Row(_)) => Err(Failure::new(Cause::Message, error)),
            Err(error) => Err(self.store_failed(&error)),
        }
    }

    pub fn tell_waiting_requests(&self, reason: &str) {
        for row in self.waiting_rows(0, MAX_TOLD_IN_ADVANCE) {
            self.tell_request(&row, reason, false);
        }
    }

    /// A refused request leaves the outbox, and waits for an analyst.
    fn tell_request(&self, row: &OutboxRow, reason: &str, is_refused: bool) {
        if self.destination == SOAR {
            // If this cannot be stored, the row stays, and the output's health has the reason.
            _ = self.tenant.correlator.with(|correlator| correlator.note_request_failure(row, reason, is_refused));
        }
    }

    pub fn attempt(&mut self, rows: &[OutboxRow], send: &mut SendRows) -> Result<Attempt, Failure> {
        if let [row] = rows
            && self.is_recalled(row)?
        {
            return Ok(Attempt::Recalled);
        }
        let outcome = catch_panic(|| send(rows)).unwrap_or_else(|panic| Err(Failure::new(Cause::Message, panic)));
        let (result, count) = if outcome.is_ok() { ("delivered", rows.len() as u64) } else { ("failed", 1) };
        let output = self.destination.to_owned();
        metrics::counter!("spoor_correlation_deliveries_total", "output" => output, "result" => result)
            .increment(count);
        if let Err(failure) = outcome {
            self.failures = self.failures.saturating_add(1);
            // Whoever sees the problem in the status must find it on the request too.
            for row in rows {
                self.tell_request(row, &failure.with_answer(), failure.cause == Cause::Message);
            }
            self.tenant.outputs.record_attempt(self.destination, Some(failure.reason.clone()));
            return Err(failure);
        }
        for row in rows {
            // While the disk is full, sending the row again and again would only flood the destination.
            let mark_delivered = || self.tenant.correlator.mark_delivered(row);
            _ = mark_delivered.retry(STORE_BACKOFF).notify(|error, _| self.record_store_error(error)).call();
            self.set_aside_seconds.remove(&row.id);
        }
        self.tenant.outputs.record_attempt(self.destination, None);
        (self.failures, self.probe_offset) = (0, 1);
        Ok(Attempt::Delivered)
    }

    pub fn set_aside(&mut self, row: &OutboxRow, reason: &str) -> Result<(), Failure> {
        self.tell_request(row, reason, true);
        let seconds = match self.set_aside_seconds.get(&row.id) {
            Some(last) => (2 * last).min(MAX_SET_ASIDE_SECONDS),
            None if self.set_aside_seconds.len() < MAX_REMEMBERED_REFUSALS => FIRST_SET_ASIDE_SECONDS,
            None => MAX_SET_ASIDE_SECONDS,
        };
        let stored = self.tenant.correlator.with(|correlator| correlator.set_aside(row, seconds));
        stored.map_err(|error| self.store_failed(&error))?;
        if self.set_aside_seconds.len() < MAX_REMEMBERED_REFUSALS || seconds < MAX_SET_ASIDE_SECONDS {
            self.set_aside_seconds.insert(row.id.clone(), seconds);
        }
        if !row.is_set_aside {
            metrics::counter!("spoor_correlation_set_aside_total", "output" => self.destination.to_owned())
                .increment(1);
        }
        self.tenant.outputs.record_refusal(self.destination, reason);
        self.failures = 0;
        Ok(())
    }

    pub fn store_failed(&mut self, error: &StoreError) -> Failure {
        self.failures = self.failures.saturating_add(1);
        self.record_store_error(error);
        Failure::new(Cause::Destination, error)
    }

    fn record_store_error(&self, error: &StoreError) {
        self.tenant.outputs.record_attempt(self.destination, Some(error.to_string()));
    }
}

/// What sends to a destination. It is opened again when one of its Secrets changes.
pub(super) struct Client<T, F> {
    secrets: FileWatch,
    open: F,
    opened: Option<T>,
}

impl<T, F: Fn() -> anyhow::Result<T>> Client<T, F> {
    pub fn current(&mut self) -> Result<&mut T, Failure> {
        if self.secrets.take_change() {
            self.opened = None;
        }
        match &mut self.opened {
            Some(opened) => Ok(opened),
            none => Ok(none.insert((self.open)().map_err(|error| Failure::new(Cause::Destination, error))?)),
        }
    }
}

/// A row that cannot be read never will be, so the others need not wait for it.
pub(super) fn body_of<T: serde::de::DeserializeOwned>(row: &OutboxRow) -> Result<T, Failure> {
    serde_json::from_str(&row.body).map_err(|error| Failure::new(Cause::Message, format!("it is unreadable: {error}")))
}

/// For a destination whose work is to store something.
pub(super) fn store_failure(error: StoreError) -> Failure {
    Failure::new(if error.is_disk_full() { Cause::Destination } else { Cause::Message }, error)
}
