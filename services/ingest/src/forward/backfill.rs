//! Sends old flows, in order of time, to teach a new tenant its baseline.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use backon::BlockingRetryable;
use spoor_formats::segment;
use spoor_records::{Flow, FlowBatch};

use super::{
    directory::new_forwarder_id,
    uplink::{BACKOFF, Uplink, UplinkError, UplinkOptions},
};
use crate::endpoint;

/// The flow stream evicts what the graph service has not read in time, so this stays well under its speed.
const FLOWS_PER_SECOND: f64 = 100_000.0;
/// About two minutes of trying.
const MAX_RETRIES: usize = 10;
/// An endpoint that has never answered is more likely mistyped than busy.
const MAX_RETRIES_UNANSWERED: usize = 2;

pub struct Backfill {
    uplink: Uplink,
    batch: FlowBatch,
    batches: u64,
    sent: u64,
    last_post: Instant,
}

impl Backfill {
    /// Fails unless the tenant will take it, which an empty first batch asks.
    pub fn new(options: &UplinkOptions) -> anyhow::Result<Self> {
        let uplink = Uplink::new(options, new_forwarder_id())?;
        let mut backfill = Self { uplink, batch: FlowBatch::default(), batches: 0, sent: 0, last_post: Instant::now() };
        backfill.post()?;
        Ok(backfill)
    }

    pub fn send(&mut self, flows: &[Flow]) -> anyhow::Result<()> {
        for flow in flows {
            self.batch.push(flow);
            if self.batch.len() == FlowBatch::MAX_FLOWS {
                self.post()?;
            }
        }
        Ok(())
    }

    /// Sends the rest, and then an empty batch, which ends the backfill. Returns the number of flows sent.
    pub fn finish(mut self) -> anyhow::Result<u64> {
        if !self.batch.is_empty() {
            self.post()?;
        }
        self.post()?;
        Ok(self.sent)
    }

    fn post(&mut self) -> anyhow::Result<()> {
        let batch = std::mem::take(&mut self.batch);
        let body = if batch.is_empty() { Vec::new() } else { segment::frame(&batch)? };
        let interval = Duration::from_secs_f64(batch.len() as f64 / FLOWS_PER_SECOND);
        std::thread::sleep(interval.saturating_sub(self.last_post.elapsed()));
        self.last_post = Instant::now();
        let retries = Cell::new(0);
        let attempt = || self.uplink.post(endpoint::BACKFILL_PATH, self.batches, retries.get() > 0, &body);
        let is_worth_retrying = |error: &UplinkError| {
            let never_answered = self.batches == 0 && matches!(error, UplinkError::Link(_));
            let max_retries = if never_answered { MAX_RETRIES_UNANSWERED } else { MAX_RETRIES };
            error.may_pass() && retries.get() < max_retries
        };
        attempt.retry(BACKOFF).when(is_worth_retrying).notify(|_, _| retries.set(retries.get() + 1)).call()?;
        self.batches += 1;
        self.sent += batch.len() as u64;
        Ok(())
    }
}
