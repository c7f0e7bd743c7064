//! Stores the input that had to wait: for room on the disk, or because it failed by itself.

use std::{
    thread,
    time::{Duration, Instant},
};

use spoor_correlator::FINDINGS;

use super::delivery_worker::{DeliveryWorker, body_of, store_failure};
use crate::tenant::Tenant;

const INTERVAL: Duration = Duration::from_secs(1);
/// A rehearsal goes through all that waits, under the correlator's lock, so a long one is followed by a long pause.
const PAUSE_PER_REHEARSAL: u32 = 10;

pub(crate) fn wait_for_room(tenant: &Tenant) -> anyhow::Result<()> {
    loop {
        let started = Instant::now();
        tenant.unstored.retry(&tenant.correlator, &tenant.monitor);
        thread::sleep(INTERVAL.max(started.elapsed() * PAUSE_PER_REHEARSAL));
    }
}

pub(crate) fn retry_findings(tenant: &Tenant) -> anyhow::Result<()> {
    DeliveryWorker::new(tenant, FINDINGS).run(&mut |row| {
        let finding = body_of(row)?;
        tenant.correlator.try_apply(&[finding], None).map_err(store_failure)
    })
}
