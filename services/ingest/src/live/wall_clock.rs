//! The time by this machine's clock.

use std::time::SystemTime;

use spoor_records::Time;

pub fn now() -> Time {
    SystemTime::now().into()
}
