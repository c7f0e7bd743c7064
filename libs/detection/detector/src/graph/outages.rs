//! The long gaps in a tenant's event time. An outage teaches nothing, and a clock that jumps ahead looks like one, so
//! neither counts towards the days after which a baseline is forgotten.

use serde::{Deserialize, Serialize};

use crate::clock::{DAY, Millis, TimeShift};

/// Longer than a weekend.
pub(crate) const SHORTEST_OUTAGE: Millis = 3 * DAY;
const MAX_OUTAGES: usize = 16;

/// The start and the end of each, oldest first.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Outages(Vec<(Millis, Millis)>);

impl Outages {
    pub fn note_gap(&mut self, start: Millis, end: Millis) {
        if end - start >= SHORTEST_OUTAGE {
            self.0.push((start, end));
            self.0.drain(..self.0.len().saturating_sub(MAX_OUTAGES));
        }
    }

    pub fn contain(&self, time: Millis) -> bool {
        self.0.iter().any(|&(start, end)| (start..end).contains(&time))
    }

    /// How far back from `now` one must look to see `span` of time outside the outages.
    pub fn lengthen(&self, now: Millis, mut span: Millis) -> Millis {
        for &(start, end) in self.0.iter().rev() {
            if end > now - span {
                span += end - start;
            }
        }
        span
    }

    pub fn shift_times(&mut self, shift: TimeShift) {
        for (start, end) in std::mem::take(&mut self.0) {
            self.note_gap(shift.time(start), shift.time(end));
        }
    }
}
