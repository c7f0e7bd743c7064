//! Brings event time back after a wrong clock has taken it into the future, and keeps what was learned.

use serde::{Deserialize, Serialize};

use crate::clock::{DAY, Millis, STEP};

/// Event time that is ahead by less only has to wait for the clock, and closes its step a little late.
pub(crate) const TOLERANCE: Millis = STEP;

/// A rewind that moved the tenant's whole history. It may have been the clock that was wrong, and not the history.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct DoubtfulRewind {
    pub distance: Millis,
}

impl DoubtfulRewind {
    /// Whether a jump of this length takes time back to about where it would have been.
    #[inline]
    pub fn is_undone_by(self, jump: Millis) -> bool {
        (jump - self.distance).abs() < DAY
    }
}
