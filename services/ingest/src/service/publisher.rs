//! Empties the queue into the flow stream.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use spoor_bus::Outgoing;
use tokio_util::sync::CancellationToken;

use super::status::Status;
use crate::live::Payload;

/// The longest that a flow waits for others to share its message.
const LINGER: Duration = Duration::from_millis(5);
/// The same after a whole second above [`BUSY_FLOWS_PER_SECOND`]. Each message costs several wake-ups, which at such
/// rates add up to more than the decoding. An exporter's short burst does not count, so it delays no alert.
const BUSY_LINGER: Duration = Duration::from_millis(20);
const BUSY_FLOWS_PER_SECOND: f64 = 100_000.0;

/// One message at a time, so that the stream has the order of the queue.
pub async fn publish(status: Arc<Status>, shutdown: CancellationToken) -> anyhow::Result<()> {
    let mut linger = LINGER;
    let mut counting_since = Instant::now();
    let mut counted_flows = 0;
    while let Some(entry) = status.collector.queue.next(linger).await {
        let (flows, message) = match entry.payload {
            Payload::Flows(batch) => (batch.len(), Outgoing::flows(entry.id, batch)),
            Payload::Backfill(batch) => (batch.len(), Outgoing::backfill(entry.id, batch)),
            Payload::Names(names) => (0, Outgoing::names(entry.id, &names)?),
            Payload::Tick(time) => {
                // The next flow or tick says as much, so a process that is stopping does not wait long to store this one.
                let tick = Outgoing::tick(time);
                if shutdown.run_until_cancelled(status.bus.publish(&tick)).await.transpose()?.is_none() {
                    status.bus.try_publish(&tick).await.ok();
                }
                continue;
            }
        };
        let stored = status.bus.publish(&message).await?;
        counted_flows += flows;
        let seconds = counting_since.elapsed().as_secs_f64();
        if seconds >= 1.0 {
            let is_busy = counted_flows as f64 >= BUSY_FLOWS_PER_SECOND * seconds;
            linger = if is_busy { BUSY_LINGER } else { LINGER };
            counting_since = Instant::now();
            counted_flows = 0;
        }
        status.count_stored(flows as u64, stored.duplicate);
        if let Some(receipt) = entry.stored {
            // The sender may have given up, and will then send the same again.
            let _ = receipt.send(());
        }
    }
    Ok(())
}
