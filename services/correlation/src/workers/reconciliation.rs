//! Keeps the graph's verdicts equal to the database's, whatever the flow stream evicts or a lost checkpoint held.

use std::{thread, time::Duration};

use crate::tenant::Tenant;

const INTERVAL: Duration = Duration::from_secs(5);

pub(crate) fn run(tenant: &Tenant) -> anyhow::Result<()> {
    let mut last_problem = None;
    loop {
        let problem = reconcile(tenant).err().map(|error| format!("{error:#}"));
        if problem.is_some() && problem != last_problem {
            tracing::warn!(problem, "cannot compare the graph's verdicts with the database's; will try again");
        }
        last_problem = problem;
        thread::sleep(INTERVAL);
    }
}

fn reconcile(tenant: &Tenant) -> anyhow::Result<()> {
    let Some(check) = tenant.correlator.with(|correlator| correlator.begin_verdict_check())? else { return Ok(()) };
    // Asked outside the correlator's lock: the graph may be slow, or waiting for that lock to store a finding.
    let Some(held) = check.ask(|question| tenant.upstream.ask(question))? else { return Ok(()) };
    let corrections = tenant.correlator.with(|correlator| correlator.queue_verdict_corrections(&held))?;
    if corrections > 0 {
        tracing::info!(corrections, "the graph's verdicts differ from the database's, and are being corrected");
    }
    metrics::counter!("spoor_correlation_verdict_corrections_total").increment(corrections as u64);
    Ok(())
}
