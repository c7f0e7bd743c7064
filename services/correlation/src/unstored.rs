//! Input that waits in memory for room on the disk, where no stream can hold it. Its alerts do not wait.

use std::{collections::VecDeque, sync::Mutex};

use spoor_correlator::{Correlator, Event, StoreError};
use spoor_findings::Finding;
use spoor_process::{Monitor, catch_panic};
use spoor_records::Time;

use crate::{clock::now, lock::lock, shared_correlator::SharedCorrelator};

pub(crate) enum Input {
    Findings(Vec<Finding>),
    /// With threat intelligence.
    Matches(Vec<Event>),
}

#[derive(Default)]
pub(crate) struct Unstored(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    /// In order, each with the time at which it came, so that it gives the same alerts however often it is applied.
    inputs: VecDeque<(Time, Input)>,
    items: usize,
    is_rehearsed: bool,
    is_reported: bool,
}

impl Input {
    fn len(&self) -> usize {
        match self {
            Self::Findings(findings) => findings.len(),
            Self::Matches(events) => events.len(),
        }
    }

    fn store(&self, correlator: &SharedCorrelator, time: Time) -> Result<(), StoreError> {
        match self {
            Self::Findings(findings) => correlator.apply_at(time, findings, None),
            Self::Matches(events) => correlator.take_matches_at(time, events),
        }
    }

    fn rehearse(&self, correlator: &mut Correlator, time: Time) -> Result<(), StoreError> {
        correlator.set_clock(time)?;
        match self {
            Self::Findings(findings) => correlator.apply(findings, None).map(drop),
            Self::Matches(events) => correlator.take_events(events),
        }
    }
}

impl Unstored {
    /// From this many findings and matches on, their sources should pause.
    pub const MAX_ITEMS: usize = 20_000;

    pub fn is_empty(&self) -> bool {
        lock(&self.0).inputs.is_empty()
    }

    pub fn len(&self) -> usize {
        lock(&self.0).items
    }

    /// Stores the input, or else keeps it for [`Self::retry`].
    pub fn store(&self, input: Input, correlator: &SharedCorrelator, monitor: &Monitor) {
        if input.len() == 0 {
            return;
        }
        let mut queue = lock(&self.0);
        queue.items += input.len();
        queue.inputs.push_back((now(), input));
        queue.is_rehearsed = false;
        if queue.inputs.len() == 1 {
            queue.store_all(correlator, monitor);
        }
    }

    /// Stores what there is room for, and offers the alerts of the rest for delivery.
    pub fn retry(&self, correlator: &SharedCorrelator, monitor: &Monitor) {
        let mut queue = lock(&self.0);
        queue.store_all(correlator, monitor);
        if queue.inputs.is_empty() {
            // If there is still no room, the deliveries stay in memory until the next round.
            _ = correlator.with(Correlator::record_deliveries);
        } else if !queue.is_rehearsed {
            let rehearsed = correlator.rehearse(|correlator| {
                for (time, input) in &queue.inputs {
                    // One that fails by itself is set aside when it is stored.
                    _ = catch_panic(|| input.rehearse(correlator, *time));
                }
            });
            queue.is_rehearsed = rehearsed.is_ok();
        }
    }
}

impl Queue {
    fn store_all(&mut self, correlator: &SharedCorrelator, monitor: &Monitor) {
        while let Some((time, input)) = self.inputs.front() {
            if let Err(error) = input.store(correlator, *time) {
                report_storage_failure(monitor, Some(&error));
                self.is_reported = true;
                return;
            }
            self.items -= input.len();
            self.inputs.pop_front();
        }
        if std::mem::take(&mut self.is_reported) {
            report_storage_failure(monitor, None);
        }
    }
}

pub(crate) fn report_storage_failure(monitor: &Monitor, error: Option<&StoreError>) {
    let problem = error.map(|error| format!("cannot store findings: {error}"));
    monitor.set_storage_problem(problem.as_deref());
    monitor.set_blocked(problem.as_deref());
}
