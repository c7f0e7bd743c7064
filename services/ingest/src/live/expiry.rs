//! The time by which templates and sources are forgotten.

use std::time::{Duration, Instant};

use spoor_records::Time;

/// It is read every few seconds, so a longer step is a jump of the clock.
const LONGEST_STEP_SECONDS: i64 = 60;
/// A clock that is wrong when the machine starts has been put right by then.
const SETTLING: Duration = Duration::from_secs(3600);

/// It follows the clock by short steps, so that after a jump every exporter is heard again before it seems long gone.
pub struct ExpiryClock {
    time: Time,
    started: Instant,
}

impl ExpiryClock {
    pub fn new(now: Time) -> Self {
        Self { time: now, started: Instant::now() }
    }

    pub fn safe_time(&mut self, now: Time) -> Time {
        self.time = now.min(self.time.plus_seconds(LONGEST_STEP_SECONDS));
        self.time
    }

    /// Whether it can be compared with what an earlier process saved.
    pub fn has_settled(&self) -> bool {
        self.started.elapsed() >= SETTLING
    }
}
