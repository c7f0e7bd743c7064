//! The indicators of all feeds and files, as they stand now.

use std::sync::{
    Mutex,
    atomic::{AtomicBool, Ordering},
};

use spoor_correlator::Hunter;
use spoor_intel::Indicators;

use crate::lock::lock;

#[derive(Default)]
pub(crate) struct Intelligence {
    hunter: Mutex<Hunter>,
    has_changed: AtomicBool,
}

impl Intelligence {
    pub fn hunter(&self) -> Hunter {
        lock(&self.hunter).clone()
    }

    pub fn set_source(&self, name: &str, indicators: Indicators) {
        lock(&self.hunter).set_source(name, indicators);
        self.has_changed.store(true, Ordering::SeqCst);
    }

    /// Whether a source has been set since this was last called.
    pub fn take_change(&self) -> bool {
        self.has_changed.swap(false, Ordering::SeqCst)
    }
}
