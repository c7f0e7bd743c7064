//! From an exporter's clock and uptime counter to instants.

use spoor_records::Time;

/// Headers give whole seconds and datagrams wait in queues, so a smaller difference says nothing about the clock.
const TOLERANCE_MICROS: i64 = 5_000_000;
/// How many datagrams in a row must disagree with the correction before it moves.
const CONFIRMATIONS: u8 = 3;

/// How far an exporter's clock is ahead of the receiver's.
#[derive(Clone, Default)]
pub struct Skew {
    pub measured_micros: Option<i64>,
    /// Moves seldom, because each move shifts the intervals that beacons are timed by.
    applied_micros: i64,
    disagreements: u8,
}

impl Skew {
    /// Returns what to add to this datagram's times.
    pub fn correction(&mut self, exported: Time, received: Time) -> i64 {
        let skew = exported.0 - received.0;
        let first = self.measured_micros.replace(skew).is_none();
        if (skew - self.applied_micros).abs() <= TOLERANCE_MICROS {
            self.disagreements = 0;
            return -self.applied_micros;
        }
        // A datagram that seems old may only have been delayed, but none can come from the future.
        self.disagreements += 1;
        if first || skew > self.applied_micros || self.disagreements >= CONFIRMATIONS {
            self.applied_micros = if skew.abs() <= TOLERANCE_MICROS { 0 } else { skew };
            self.disagreements = 0;
        }
        -self.applied_micros
    }
}

/// An instant at which the uptime counter is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Uptime {
    pub time: Time,
    pub millis: u32,
}

impl Uptime {
    pub fn since_boot(boot: Time, exported: Time) -> Self {
        let millis = exported.0.wrapping_sub(boot.0) / 1000;
        Self { time: Time(boot.0.wrapping_add(millis * 1000)), millis: millis as u32 }
    }

    /// The counter wraps after 49.7 days, so the difference is taken modulo 2^32 and read as signed.
    #[inline]
    pub fn instant(self, millis: u32) -> i64 {
        self.time.0 - i64::from(self.millis.wrapping_sub(millis) as i32) * 1000
    }

    /// Version 9 gives the time in whole seconds, so each header implies a slightly different boot time. Keeping the
    /// earlier one, while they agree, keeps flows from different datagrams in their true order.
    pub fn steadied(self, earlier: Option<Self>) -> Self {
        let implied = earlier.map(|earlier| earlier.instant(self.millis));
        let time = implied.filter(|implied| (implied - self.time.0).abs() < 1_500_000).map_or(self.time, Time);
        Self { time, ..self }
    }
}

/// Seconds from 1900, where NTP counts from, to 1970.
const NTP_OFFSET: u32 = 2_208_988_800;

/// NTP's seconds wrap in 2036. Read modulo 2^32 from 1970, they last until 2106.
#[inline]
pub fn from_ntp(value: u64) -> i64 {
    let seconds = ((value >> 32) as u32).wrapping_sub(NTP_OFFSET);
    i64::from(seconds) * 1_000_000 + (((value & 0xffff_ffff) * 1_000_000 + (1 << 31)) >> 32) as i64
}

pub fn to_ntp(time: Time) -> u64 {
    let (seconds, micros) = (time.0.div_euclid(1_000_000) as u32, time.0.rem_euclid(1_000_000) as u64);
    // Rounded up to the 21 bits that microsecond fields use, so that collectors that truncate read the same value.
    let value = u64::from(seconds.wrapping_add(NTP_OFFSET)) << 32 | (micros << 21).div_ceil(1_000_000) << 11;
    // Zero means "no time", and is also the instant at which the seconds wrap.
    value.max(1)
}
