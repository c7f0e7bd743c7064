//! The time of day for a long-running process: the machine's clock, without its brief jumps.
//!
//! While the machine's clock disagrees with the time that has really passed, this one runs on by itself. It follows the
//! machine's once that has kept to its new time for long enough.

use std::{
    sync::{LazyLock, Mutex, PoisonError},
    time::{Duration, Instant, SystemTime},
};

use spoor_records::Time;

/// A smaller step is followed at once. It moves no decision, and NTP makes such steps.
const TOLERANCE_MICROS: u64 = 5_000_000;
/// A new time is believed once it has lasted as long as the old one had, within these bounds. A clock that was wrong
/// when the process started is thus soon put right.
const LEAST_PATIENCE: Duration = Duration::from_secs(15);
const MOST_PATIENCE: Duration = Duration::from_secs(15 * 60);

pub fn now() -> Time {
    static CLOCK: LazyLock<Mutex<(Instant, SteadyClock)>> =
        LazyLock::new(|| Mutex::new((Instant::now(), SteadyClock::new(SystemTime::now().into()))));
    let (started, clock) = &mut *CLOCK.lock().unwrap_or_else(PoisonError::into_inner);
    clock.read(started.elapsed(), SystemTime::now().into())
}

/// One way of telling the time: when the process started by it, and the uptime at which it was first seen.
#[derive(Clone, Copy)]
struct Timeline {
    start_micros: i64,
    since: Duration,
}

impl Timeline {
    fn agrees_with(&self, other: &Self) -> bool {
        self.start_micros.abs_diff(other.start_micros) <= TOLERANCE_MICROS
    }
}

struct SteadyClock {
    believed: Timeline,
    /// What the machine's clock says, while that is something else.
    doubted: Option<Timeline>,
}

impl SteadyClock {
    fn new(machine: Time) -> Self {
        Self { believed: Timeline { start_micros: machine.0, since: Duration::ZERO }, doubted: None }
    }

    fn read(&mut self, uptime: Duration, machine: Time) -> Time {
        let uptime_micros = uptime.as_micros() as i64;
        let reading = Timeline { start_micros: machine.0 - uptime_micros, since: uptime };
        if self.believed.agrees_with(&reading) {
            self.believed.start_micros = reading.start_micros;
            self.doubted = None;
            return machine;
        }
        let seconds = (reading.start_micros - self.believed.start_micros) / Time::MICROS_PER_SECOND;
        let doubted = match self.doubted {
            Some(doubted) if doubted.agrees_with(&reading) => doubted,
            _ => {
                tracing::warn!(seconds, "this machine's clock has jumped; ignoring that unless it lasts");
                *self.doubted.insert(reading)
            }
        };
        let patience = (doubted.since - self.believed.since).clamp(LEAST_PATIENCE, MOST_PATIENCE);
        if uptime - doubted.since < patience {
            return Time(self.believed.start_micros + uptime_micros);
        }
        tracing::warn!(seconds, "following this machine's clock to its new time");
        self.believed = doubted;
        self.doubted = None;
        machine
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const YEAR: i64 = 365 * 86_400;
    const START: Time = Time(1_800_000_000_000_000);

    /// How wrong the steady clock is at each uptime, given how wrong the machine's is. All in seconds.
    fn errors<const N: usize>(first_error: i64, readings: [(i64, i64); N]) -> [i64; N] {
        let mut clock = SteadyClock::new(START.plus_seconds(first_error));
        readings.map(|(uptime, error)| {
            let truth = START.plus_seconds(uptime);
            let read = clock.read(Duration::from_secs(uptime as u64), truth.plus_seconds(error));
            (read.0 - truth.0) / Time::MICROS_PER_SECOND
        })
    }

    #[test]
    fn a_brief_jump_either_way_is_ignored() {
        for jump in [YEAR, 3 * 3600, -3 * 3600, -YEAR] {
            assert_eq!(errors(0, [(1, jump), (7, jump), (8, 0), (9000, jump), (9600, jump), (9601, 0)]), [0; 6]);
        }
    }

    #[test]
    fn a_small_step_and_a_lasting_jump_are_followed() {
        assert_eq!(errors(0, [(1, 2), (9000, 3600), (9899, 3600), (9900, 3600)]), [2, 2, 2, 3600]);
    }

    #[test]
    fn a_clock_that_was_wrong_at_the_start_is_soon_put_right() {
        assert_eq!(errors(YEAR, [(5, YEAR), (6, 0), (21, 0)]), [YEAR, YEAR, 0]);
    }
}
