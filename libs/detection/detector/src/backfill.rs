//! Learning a baseline from old flows, with no findings.
//!
//! Event time runs one way, so a backfill starts the tenant afresh but for its verdicts, and live flows are left out
//! while it lasts.

use serde::{Deserialize, Serialize};
use spoor_records::Time;

/// A backfill that has sent nothing for this long, by live time, has been abandoned.
const PATIENCE_SECONDS: i64 = 300;
/// Live flows are not later than this.
const LATEST_FLOW_SECONDS: i64 = 7200;

/// A backfill under way.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Backfill {
    /// The first live input since its last flows.
    quiet_since: Option<Time>,
}

impl Backfill {
    /// Notes live input at `now`, and says whether the backfill has been quiet for too long.
    pub fn is_abandoned(&mut self, now: Time) -> bool {
        // The clock was ahead then, and has been put right.
        self.quiet_since.take_if(|since| *since > now.plus_seconds(LATEST_FLOW_SECONDS));
        now >= self.quiet_since.get_or_insert(now).plus_seconds(PATIENCE_SECONDS)
    }
}
