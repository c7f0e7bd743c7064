//! The options that `spoor detect` and `spoor run` remember. They are kept here so that a backup holds them.

use serde::{Serialize, de::DeserializeOwned};

use super::Correlator;
use crate::StoreError;

const NOTE: &str = "run_options";

impl Correlator {
    pub fn run_options<T: DeserializeOwned>(&self) -> Result<Option<T>, StoreError> {
        self.database.note(NOTE)
    }

    pub fn set_run_options(&self, options: &impl Serialize) -> Result<(), StoreError> {
        self.database.set_note(NOTE, options)
    }
}
