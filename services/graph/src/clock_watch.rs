//! Tells when event time is ahead of ingest's clock, and will stay so.
//!
//! One tick from the past shows nothing: it may end a replay, or have waited out an outage, or come from a replica whose
//! neighbour's clock is ahead. An unbroken run of them, arriving at the pace at which they advance, is a clock.

use spoor_records::Time;

/// More than two of ingest's five-second intervals.
const PATIENCE_MICROS: i64 = 12_000_000;
const PACE_TOLERANCE_MICROS: u64 = 5_000_000;

#[derive(Default)]
pub(crate) struct ClockWatch {
    /// The first tick of the run, and when the stream stored it.
    first: Option<(Time, Time)>,
}

impl ClockWatch {
    /// Whether event time should go back to this tick.
    pub fn calls_for_rewind(&mut self, tick: Time, stored: Time, is_in_the_past: bool) -> bool {
        if !is_in_the_past {
            self.first = None;
            return false;
        }
        let (first_tick, first_stored) = *self.first.get_or_insert((tick, stored));
        let elapsed = stored.0.saturating_sub(first_stored.0);
        if tick.0.saturating_sub(first_tick.0).abs_diff(elapsed) > PACE_TOLERANCE_MICROS.max(elapsed.unsigned_abs() / 2)
        {
            self.first = Some((tick, stored));
            return false;
        }
        elapsed >= PATIENCE_MICROS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is a tick and its time of storage, in seconds. Event time stands at 1,000.
    fn rewinds(ticks: &[(i64, i64)]) -> bool {
        let (mut watch, time) = (ClockWatch::default(), |seconds| Time(0).plus_seconds(seconds));
        ticks.iter().any(|&(tick, stored)| watch.calls_for_rewind(time(tick), time(stored), tick < 1000))
    }

    #[test]
    fn only_a_running_clock_takes_time_back() {
        assert!(rewinds(&[(0, 70), (5, 75), (10, 80), (15, 85)]));
        let after_an_outage = [(0, 70), (5, 600), (10, 600), (15, 600), (20, 600), (25, 600)];
        let replayed_twice = [(500, 0), (500, 60), (500, 120)];
        let two_replicas = [(0, 0), (1000, 2), (5, 5), (1005, 7), (10, 10), (1010, 12), (15, 15)];
        assert!(!rewinds(&after_an_outage) && !rewinds(&replayed_twice) && !rewinds(&two_replicas));
    }
}
