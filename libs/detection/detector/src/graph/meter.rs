//! Moving totals, and what is usual for them.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::clock::{STEPS_PER_DAY, STEPS_PER_HOUR};

/// How much of each moving total is left after some steps.
#[derive(Clone, Copy)]
pub(crate) struct Fade {
    step: f32,
    hour: f32,
    pub day: f32,
}

impl Fade {
    #[inline]
    pub fn over(steps: i64) -> Self {
        static WITHIN_A_DAY: LazyLock<[Fade; STEPS_PER_DAY as usize]> =
            LazyLock::new(|| std::array::from_fn(|steps| Fade::compute(steps as i64)));
        match steps {
            ..=0 => Self { step: 1.0, hour: 1.0, day: 1.0 },
            1..STEPS_PER_DAY => WITHIN_A_DAY[steps as usize],
            _ => Self::compute(steps),
        }
    }

    fn compute(steps: i64) -> Self {
        // Capped so that the totals never become subnormal, which is slow.
        let left = |span: i64| (-(steps as f32) / span as f32).max(-20.0).exp();
        Self { step: 0.0, hour: left(STEPS_PER_HOUR), day: left(STEPS_PER_DAY) }
    }
}

#[inline]
fn keep(total: f32, share: f32) -> f32 {
    if total * share > 1e-6 { total * share } else { 0.0 }
}

/// A quantity summed over this step, about the last hour and about the last day.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Meter {
    pub step: f32,
    pub hour: f32,
    pub day: f32,
    pub peak: Level,
    /// The mean of earlier days' peaks.
    pub usual: Level,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Level {
    pub hour: f32,
    pub day: f32,
}

impl Meter {
    pub fn add(&mut self, amount: f32) {
        self.step += amount;
        self.hour += amount;
        self.day += amount;
        self.peak = Level { hour: self.peak.hour.max(self.hour), day: self.peak.day.max(self.day) };
    }

    #[inline]
    pub fn faded(mut self, fade: Fade) -> Self {
        (self.step, self.hour, self.day) =
            (self.step * fade.step, keep(self.hour, fade.hour), keep(self.day, fade.day));
        self
    }

    /// Folds the day's peak into what is usual.
    pub fn close_day(&mut self, lesson: Lesson, unit: f32) {
        let Self { usual, peak, .. } = *self;
        self.usual =
            Level { hour: lesson.fold(usual.hour, peak.hour, unit), day: lesson.fold(usual.day, peak.day, unit) };
        self.peak = Level::default();
    }
}

/// The part of a [`Meter`] that is about days.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct DayMeter {
    pub day: f32,
    peak: f32,
    pub usual: f32,
}

impl DayMeter {
    pub fn with_usual(usual: f32) -> Self {
        Self { usual, ..Self::default() }
    }

    pub fn add(&mut self, amount: f32) {
        self.day += amount;
        self.peak = self.peak.max(self.day);
    }

    #[inline]
    pub fn faded(self, fade: Fade) -> Self {
        Self { day: keep(self.day, fade.day), ..self }
    }

    pub fn close_day(&mut self, lesson: Lesson, unit: f32) {
        (self.usual, self.peak) = (lesson.fold(self.usual, self.peak, unit), 0.0);
    }
}

/// What a finished day teaches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Lesson {
    Learn {
        earlier_days: u16,
    },
    /// The host was under suspicion.
    Nothing,
}

impl Lesson {
    /// What is usual after a day with this peak. Once there is a baseline, a day counts for at most half as much again
    /// (plus `unit`), so an attack that ramps up slowly outruns what is learned from it.
    fn fold(self, usual: f32, peak: f32, unit: f32) -> f32 {
        let Self::Learn { earlier_days } = self else { return usual };
        let peak = if earlier_days < 3 { peak } else { peak.min(1.5 * usual + unit) };
        usual + (peak - usual) / f32::from(earlier_days.min(13) + 1)
    }
}

/// The calendar of a node or an edge. Its days count from its own birth, so its first is a whole one in any time zone.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
pub(crate) struct Calendar {
    pub step: i64,
    /// The step of the day in which it was born.
    dawn: u16,
    /// Finished days on which it was active and learned from.
    pub days: u16,
}

impl Calendar {
    pub fn new(step: i64) -> Self {
        Self { step, dawn: step.rem_euclid(STEPS_PER_DAY) as u16, days: 0 }
    }

    /// Moves to `step`. Returns the fade since the last activity, and the lesson if a day has ended since.
    pub fn advance(&mut self, step: i64, suspect: bool) -> (Fade, Option<Lesson>) {
        let day = |step: i64| (step - i64::from(self.dawn)).div_euclid(STEPS_PER_DAY);
        let lesson = if suspect { Lesson::Nothing } else { Lesson::Learn { earlier_days: self.days } };
        let outcome = (Fade::over(step - self.step), (day(step) > day(self.step)).then_some(lesson));
        self.days = self.days.saturating_add(u16::from(outcome.1.is_some() && !suspect));
        self.step = step;
        outcome
    }
}

/// An exponential moving mean that starts as a plain mean.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
pub(crate) struct Average {
    pub mean: f32,
    count: u8,
}

impl Average {
    #[inline]
    pub fn add(&mut self, value: f32, window: u8) {
        self.count = self.count.saturating_add(1).min(window);
        self.mean += f32::from(self.count).recip() * (value - self.mean);
    }

    pub fn get(&self) -> Option<f32> {
        (self.count > 0).then_some(self.mean)
    }
}

/// An [`Average`] with its mean absolute deviation.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
pub(crate) struct Scatter {
    pub average: Average,
    pub spread: f32,
}

impl Scatter {
    #[inline]
    pub fn add(&mut self, value: f32, window: u8) {
        let deviation = (value - self.average.mean).abs();
        self.average.add(value, window);
        if self.average.count > 1 {
            self.spread += f32::from(self.average.count).recip() * (deviation - self.spread);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn usual_after(peaks: impl Iterator<Item = f32>, suspect_from: i64) -> f32 {
        let (mut meter, mut calendar) = (Meter::default(), Calendar::new(0));
        for (day, peak) in (1..).zip(peaks) {
            meter.peak.day = peak;
            meter.close_day(calendar.advance(day * STEPS_PER_DAY, day >= suspect_from).1.unwrap(), 1.0);
        }
        meter.usual.day
    }

    #[test]
    fn a_slow_ramp_outruns_the_baseline() {
        let ramp = (0..44).map(|day: i32| 100.0 * 1.15_f32.powi((day - 14).max(0)));
        assert!(ramp.clone().next_back().unwrap() > 20.0 * usual_after(ramp, i64::MAX));
    }

    #[test]
    fn a_suspect_teaches_nothing() {
        assert_eq!(usual_after([100.0, 100.0, 9000.0, 9000.0].into_iter(), 3), 100.0);
    }
}
