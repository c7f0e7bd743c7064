//! The timing of an edge's connections.

use serde::{Deserialize, Serialize};

use crate::clock::Millis;

const GAPS: usize = 16;
/// Connections closer than this are one burst, such as a page and its images.
const BURST: Millis = 900;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Rhythm {
    /// Seconds between the latest bursts, as a ring.
    gaps: [f32; GAPS],
    pub count: u32,
    last_start: Option<Millis>,
}

/// Medians rather than means, so that a night or a missed check-in costs one gap and not the pattern.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Beat {
    pub period_seconds: f32,
    /// The median distance from the period, as a share of it.
    pub jitter: f32,
    /// The share of gaps within 40% of the period.
    pub near: f32,
    /// The share within 2%, which is how timers tick.
    pub exact: f32,
}

impl Rhythm {
    pub fn note(&mut self, start: Millis) {
        match self.last_start {
            Some(last) if start - last < BURST => return,
            Some(last) => {
                self.gaps[self.count as usize % GAPS] = (start - last) as f32 / 1000.0;
                self.count = self.count.wrapping_add(1);
            }
            None => {}
        }
        self.last_start = Some(start);
    }

    pub fn beat(&self) -> Option<Beat> {
        let mut gaps = self.gaps;
        let gaps = &mut gaps[..GAPS.min(self.count as usize)];
        if gaps.len() < 3 {
            return None;
        }
        let median =
            |values: &mut [f32]| *values.select_nth_unstable_by_key(values.len() / 2, |value| value.to_bits()).1;
        let period_seconds = median(gaps);
        gaps.iter_mut().for_each(|gap| *gap = (*gap / period_seconds - 1.0).abs());
        let within = |limit: f32| gaps.iter().filter(|&&distance| distance <= limit).count() as f32 / gaps.len() as f32;
        let (near, exact) = (within(0.4), within(0.02));
        Some(Beat { period_seconds, near, exact, jitter: median(gaps) })
    }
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
            rhythm.beat(),
            Some(Beat { period_seconds: 60.0, jitter: 0.0, near: 14.0 / 15.0, exact: 14.0 / 15.0 })
        );
    }
}
