//! Tells a message that the detector cannot take from a detector that can take none.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use spoor_bus::Position;

/// So many within the window are no longer the messages' fault. To go on skipping would throw the traffic away.
const MAX_SKIPS: usize = 5;
const WINDOW: Duration = Duration::from_secs(3600);
const HOLD: Duration = Duration::from_secs(600);
/// A replay only goes back to a checkpoint, so it meets only the latest.
const REMEMBERED_SKIPS: usize = 1000;

#[derive(Default)]
pub(super) struct Failures {
    skips: VecDeque<(Instant, Position)>,
    /// The message that is waited at, since when, and why.
    held: Option<(Position, Instant, String)>,
}

impl Failures {
    /// Returns whether to skip the message from now on. If not, it is held for a while and tried again.
    pub fn record(&mut self, position: Position, reason: &str, now: Instant) -> bool {
        let recent = self.skips.iter().filter(|(time, _)| now - *time < WINDOW).count();
        if recent >= MAX_SKIPS {
            let problem = format!("one message after another fails, so the rest wait in the flow stream: {reason}");
            self.held = Some((position, now, problem));
            return false;
        }
        if self.skips.len() == REMEMBERED_SKIPS {
            self.skips.pop_front();
        }
        self.skips.push_back((now, position));
        true
    }

    pub fn is_skipped(&self, position: Position) -> bool {
        self.skips.iter().any(|(_, skipped)| *skipped == position)
    }

    pub fn reason_to_hold(&self, position: Position, now: Instant) -> Option<&str> {
        let (held, since, problem) = self.held.as_ref()?;
        (*held == position && now - *since < HOLD).then_some(problem)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_failures_are_skipped_and_a_run_of_them_is_waited_out() {
        let (mut failures, start) = (Failures::default(), Instant::now());
        let at = |sequence| Position { sequence, stored_nanos: 0 };
        let skipped: Vec<bool> = (1..=6).map(|sequence| failures.record(at(sequence), "why", start)).collect();
        assert_eq!(skipped, [true, true, true, true, true, false]);
        assert!(failures.is_skipped(at(5)) && !failures.is_skipped(at(6)));
        assert!(failures.reason_to_hold(at(6), start).unwrap().ends_with("why"));
        assert_eq!(failures.reason_to_hold(at(6), start + HOLD), None);
        assert!(failures.record(at(6), "why", start + WINDOW));
    }
}
