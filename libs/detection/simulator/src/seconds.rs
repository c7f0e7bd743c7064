//! Spans of time, in the seconds that the simulator counts in.

pub(crate) const HOUR: f64 = 3600.0;
pub(crate) const DAY: f64 = 24.0 * HOUR;
