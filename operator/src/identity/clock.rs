//! The time that goes into certificates and tokens.

/// Seconds since the Unix epoch.
pub fn now() -> u64 {
    jiff::Timestamp::now().as_second().unsigned_abs()
}
