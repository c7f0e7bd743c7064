//! The time by which templates and sources are forgotten.

use spoor_records::Time;

/// It is read every few seconds, so a longer step is a jump of the clock.
const LONGEST_STEP_SECONDS: i64 = 60;

/// It follows the clock by short steps, so that after a jump every exporter is heard again before it seems long gone.
pub struct ExpiryClock(Time);

impl ExpiryClock {
    pub fn new(now: Time) -> Self {
        Self(now)
    }

    pub fn safe_time(&mut self, now: Time) -> Time {
        self.0 = now.min(self.0.plus_seconds(LONGEST_STEP_SECONDS));
        self.0
    }
}
