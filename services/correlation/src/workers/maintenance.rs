//! What is done every few seconds: measures the outbox, prunes the database, sends the alerts that have waited, and
//! matches intelligence.

use std::{
    thread,
    time::{Duration, Instant},
};

use spoor_correlator::Correlator;
use spoor_records::Time;

use crate::{tenant::Tenant, unstored::Input};

const INTERVAL: Duration = Duration::from_secs(5);
const PRUNE_INTERVAL: Duration = Duration::from_secs(3600);
/// A file that was read while it was being written is read again within this many rounds, before anything is withdrawn.
const SETTLING_ROUNDS: u8 = 1;

#[derive(Default)]
struct Maintenance {
    last_pruned: Option<Instant>,
    /// The graph's time at the last hunt. With `None`, the next hunt looks at every peer.
    hunted_until: Option<Time>,
    /// Counts down from the loading of a source to the comparison of earlier matches with the sources.
    rounds_to_withdrawal: Option<u8>,
}

pub(crate) fn run(tenant: &Tenant) -> anyhow::Result<()> {
    let mut maintenance = Maintenance::default();
    loop {
        thread::sleep(INTERVAL);
        if let Err(error) = maintenance.run_once(tenant) {
            tracing::warn!(error = format!("{error:#}"), "cannot prune or match intelligence; will try again");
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
        // A graph that does not answer must not hold up the alerts that have waited.
        let hunted = self.hunt(tenant);
        tenant.unstored.store(Input::Clock, &tenant.correlator, &tenant.monitor);
        hunted
    }

    fn hunt(&mut self, tenant: &Tenant) -> anyhow::Result<()> {
        if tenant.intelligence.take_change() {
            self.hunted_until = None;
            self.rounds_to_withdrawal = Some(self.rounds_to_withdrawal.unwrap_or(SETTLING_ROUNDS));
        }
        let hunter = tenant.intelligence.hunter();
        if !hunter.has_sources() {
            return Ok(());
        }
        let (events, hunted_until) = hunter.hunt(self.hunted_until, |question| tenant.upstream.ask(question))?;
        tenant.take_matches(events)?;
        self.hunted_until = hunted_until;
        if !tenant.unstored.is_empty() {
            return Ok(());
        }
        if self.rounds_to_withdrawal == Some(0) {
            tenant.correlator.with(|correlator| correlator.withdraw_unlisted(&hunter, hunted_until))?;
        }
        self.rounds_to_withdrawal = self.rounds_to_withdrawal.and_then(|rounds| rounds.checked_sub(1));
        Ok(())
    }
}
