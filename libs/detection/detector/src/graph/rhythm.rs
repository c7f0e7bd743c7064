//! The timing of an edge's connections.

use crate::{
    checkpoint::columns,
    clock::{Millis, TimeShift},
};

const GAPS: usize = 16;
/// Connections closer than this are one burst, such as a page and its images.
const BURST: Millis = 900;

const NEVER: Millis = Millis::MIN;

#[derive(Clone, Copy, Debug)]
#[repr(C, packed)]
pub(crate) struct Rhythm {
    /// The time between the latest bursts, as a ring.
    gaps: [Gap; GAPS],
    pub count: u32,
    last_start: Millis,
}

columns!(Rhythm { gaps, count, last_start });

impl Default for Rhythm {
    fn default() -> Self {
        Self { gaps: [0; GAPS], count: 0, last_start: NEVER }
    }
}

/// Seconds as a float with five bits of exponent and eleven of fraction, which is right to one part in 4,000.
type Gap = u16;
const SHORTEST_SECONDS: f32 = 0.5;
const DROPPED_BITS: u32 = 12;

fn gap(seconds: f32) -> Gap {
    let rounded = seconds.to_bits() + (1 << (DROPPED_BITS - 1));
    ((rounded - SHORTEST_SECONDS.to_bits()) >> DROPPED_BITS).min(Gap::MAX.into()) as Gap
}

fn seconds(gap: Gap) -> f32 {
    f32::from_bits((u32::from(gap) << DROPPED_BITS) + SHORTEST_SECONDS.to_bits())
}

/// Medians rather than means, so that a night or a missed check-in costs one gap and not the pattern.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Periodicity {
    pub period_seconds: f32,
    /// The median distance from the period, as a share of it.
    pub jitter: f32,
    /// The share of gaps within 40% of the period.
    pub near: f32,
    /// The share within 2%, which is how timers tick.
    pub exact: f32,
}

impl Rhythm {
    #[inline]
    pub fn note(&mut self, start: Millis) {
        if self.last_start != NEVER {
            if start - self.last_start < BURST {
                return;
            }
            self.gaps[self.count as usize % GAPS] = gap((start - self.last_start) as f32 / 1000.0);
            self.count = self.count.wrapping_add(1);
        }
        self.last_start = start;
    }

    pub fn shift_times(&mut self, shift: TimeShift) {
        if self.last_start != NEVER {
            self.last_start = shift.time(self.last_start);
        }
    }

    pub fn periodicity(&self) -> Option<Periodicity> {
        let known = GAPS.min(self.count as usize);
        if known < 3 {
            return None;
        }
        // The places that hold no gap yet sort last, and are near nothing.
        let gaps = { self.gaps }.map(seconds);
        let gaps: [f32; GAPS] = std::array::from_fn(|place| if place < known { gaps[place] } else { f32::INFINITY });
        let period_seconds = nth_smallest(&gaps, known / 2);
        let distances = gaps.map(|gap| (gap / period_seconds - 1.0).abs());
        let within = |limit: f32| count_up_to(&distances, limit) as f32 / known as f32;
        Some(Periodicity {
            period_seconds,
            near: within(0.4),
            exact: within(0.02),
            jitter: nth_smallest(&distances, known / 2),
        })
    }
}

fn count_up_to(values: &[f32; GAPS], limit: f32) -> u32 {
    values.iter().map(|&value| u32::from(value <= limit)).sum()
}

/// Compares all with all, which takes a few vector instructions and no branch.
fn nth_smallest(values: &[f32; GAPS], rank: usize) -> f32 {
    let mut below = [0_u32; GAPS];
    for other in values {
        below.iter_mut().zip(values).for_each(|(count, value)| *count += u32::from(other < value));
    }
    // No value is negative, so their bits are in the same order.
    let candidate = |(value, below): (&f32, u32)| if below <= rank as u32 { value.to_bits() as i32 } else { 0 };
    f32::from_bits(values.iter().zip(below).map(candidate).fold(0, i32::max) as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_night_off_and_paired_connections_do_not_hide_the_period() {
        let mut rhythm = Rhythm::default();
        for minute in (0..8).chain(900..908) {
            rhythm.note(minute * 60_000);
            rhythm.note(minute * 60_000 + 200);
        }
        assert_eq!(
            rhythm.periodicity(),
            Some(Periodicity { period_seconds: 60.0, jitter: 0.0, near: 14.0 / 15.0, exact: 14.0 / 15.0 })
        );
    }

    #[test]
    fn the_period_is_the_median_gap_from_a_second_to_a_month() {
        for (unit, count) in [(1000, 3), (7919, 8), (86_400_000, 16)] {
            let (mut rhythm, mut now) = (Rhythm::default(), 0);
            let mut gaps: Vec<Millis> = (0..count).map(|n| unit * (1 + n * n * 7 % 31)).collect();
            rhythm.note(now);
            for gap in &gaps {
                now += gap;
                rhythm.note(now);
            }
            gaps.sort_unstable();
            let ratio = rhythm.periodicity().unwrap().period_seconds * 1000.0 / gaps[gaps.len() / 2] as f32;
            assert!((ratio - 1.0).abs() < 1.0 / 4000.0, "{ratio}");
        }
    }
}
