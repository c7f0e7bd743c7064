//! Says how far event time has come, so that a quiet tenant's step still closes.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use spoor_types::{Flow, Time};

use super::{lock, now};

/// A sender of trusted times that has been silent for this long has finished. `spoor replay` says so at once.
const QUIET: Duration = Duration::from_secs(30);
/// Enough for the last half to give up on its partner, and then for its five-minute step to close.
const RUN_OUT_SECONDS: i64 = 360;

pub enum EventClock {
    Wall,
    /// Flows carry time forwards themselves, so a tick is needed only after the last one. Holds the latest end since
    /// the last tick, and when a flow last came.
    Trusted(Mutex<Option<(Time, Instant)>>),
}

impl EventClock {
    pub fn new(trust_timestamps: bool) -> Self {
        if trust_timestamps { Self::Trusted(Mutex::default()) } else { Self::Wall }
    }

    #[inline]
    pub fn observe(&self, flows: &[Flow]) {
        if let Self::Trusted(latest) = self
            && let Some(end) = flows.iter().map(Flow::end).max()
        {
            let mut latest = lock(latest);
            *latest = Some((latest.map_or(end, |(earlier, _)| earlier.max(end)), Instant::now()));
        }
    }

    pub fn tick(&self) -> Option<Time> {
        match self {
            Self::Wall => Some(now()),
            Self::Trusted(_) => self.run_out_after(QUIET),
        }
    }

    /// The tick that follows the end of a replay.
    pub fn finish(&self) -> Option<Time> {
        self.run_out_after(Duration::ZERO)
    }

    fn run_out_after(&self, silence: Duration) -> Option<Time> {
        let Self::Trusted(latest) = self else { return None };
        lock(latest).take_if(|(_, heard)| heard.elapsed() >= silence).map(|(end, _)| end.plus_seconds(RUN_OUT_SECONDS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trusted_time_moves_only_after_silence_and_only_once() {
        let clock = EventClock::new(true);
        assert_eq!(clock.tick(), None);
        clock.observe(&[Flow { start: Time(9), ..Flow::EMPTY }, Flow::EMPTY]);
        assert_eq!(clock.tick(), None);
        if let EventClock::Trusted(latest) = &clock {
            lock(latest).as_mut().unwrap().1 -= QUIET;
        }
        assert_eq!(clock.tick(), Some(Time(9).plus_seconds(RUN_OUT_SECONDS)));
        assert_eq!(clock.finish(), None);
    }
}
