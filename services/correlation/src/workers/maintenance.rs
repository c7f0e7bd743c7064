//! What is done every few seconds: measures the outbox, prunes the database, and matches intelligence.

use std::{
    thread,
    time::{Duration, Instant},
};

use spoor_correlator::Correlator;
use spoor_records::Time;

use crate::tenant::Tenant;

const INTERVAL: Duration = Duration::from_secs(5);
const PRUNE_INTERVAL: Duration = Duration::from_secs(3600);

#[derive(Default)]
struct Maintenance {
    last_pruned: Option<Instant>,
    /// The graph's time at the last hunt. With `None`, the next hunt looks at every peer.
    hunted_until: Option<Time>,
}

pub(crate) fn run(tenant: &Tenant) -> anyhow::Result<()> {
    let mut maintenance = Maintenance::default();
    loop {
        thread::sleep(INTERVAL);
        if let Err(error) = maintenance.run_once(tenant) {
            tracing::warn!(error = format!("{error:#}"), "cannot match intelligence or prune; will try again");
        }
    }
}

impl Maintenance {
    fn run_once(&mut self, tenant: &Tenant) -> anyhow::Result<()> {
        for (name, health) in tenant.output_health()? {
            metrics::gauge!("spoor_correlation_outbox_messages", "output" => name).set(health.count as f64);
        }
        if self.last_pruned.is_none_or(|time| time.elapsed() > PRUNE_INTERVAL) {
            self.last_pruned = Some(Instant::now());
            let dropped = tenant.correlator.with(Correlator::prune)?;
            metrics::counter!("spoor_correlation_outbox_dropped_total").increment(dropped as u64);
        }
        self.hunt(tenant)
    }

    fn hunt(&mut self, tenant: &Tenant) -> anyhow::Result<()> {
        if tenant.intelligence.take_change() {
            self.hunted_until = None;
        }
        let hunter = tenant.intelligence.hunter();
        if hunter.is_empty() {
            return Ok(());
        }
        let (events, hunted_until) = hunter.hunt(self.hunted_until, |question| tenant.upstream.ask(question))?;
        tenant.take_matches(events)?;
        self.hunted_until = hunted_until;
        Ok(())
    }
}
