//! How long a source usually pauses between flows.

use serde::{Deserialize, Serialize};
use spoor_records::Time;

const WEEK_SECONDS: i64 = 7 * 86_400;

/// The two longest pauses, in seconds, of each of the last three weeks that had any. That spans two weekends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rhythm {
    week: i64,
    /// This week first.
    pauses: [[i64; 2]; 3],
}

impl Rhythm {
    pub fn note_pause(&mut self, seconds: i64, ended: Time) {
        let week = ended.0 / Time::MICROS_PER_SECOND / WEEK_SECONDS;
        if week != self.week {
            self.week = week;
            self.pauses.rotate_right(1);
            self.pauses[0] = [0, 0];
        }
        let [longest, second] = self.pauses[0];
        self.pauses[0] = if seconds > longest { [seconds, longest] } else { [longest, second.max(seconds)] };
    }

    pub fn longest_pause(&self) -> i64 {
        self.longest_first()[0]
    }

    /// The longest pause that it has made twice. One that it made only once was an outage.
    pub fn usual_pause(&self) -> i64 {
        self.longest_first()[1]
    }

    fn longest_first(&self) -> Vec<i64> {
        let mut pauses = self.pauses.as_flattened().to_vec();
        pauses.sort_unstable_by(|one, other| other.cmp(one));
        pauses
    }
}
