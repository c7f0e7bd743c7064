use std::time::SystemTime;

use spoor_records::Time;

pub(crate) fn now() -> Time {
    SystemTime::now().into()
}
