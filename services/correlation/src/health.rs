use std::{collections::BTreeMap, sync::Mutex};

use spoor_api::Health;

use crate::{clock::now, lock::lock};

/// How each output, or each feed, is doing, by name.
#[derive(Default)]
pub(crate) struct HealthTable(Mutex<BTreeMap<String, Health>>);

impl HealthTable {
    pub fn snapshot(&self) -> BTreeMap<String, Health> {
        lock(&self.0).clone()
    }

    pub fn set_count(&self, name: &str, count: u64) {
        lock(&self.0).entry(name.to_owned()).or_default().count = count;
    }

    /// Records how an attempt ended, and logs each new kind of failure once.
    pub fn record_attempt(&self, name: &str, problem: Option<String>) {
        let mut table = lock(&self.0);
        let health = table.entry(name.to_owned()).or_default();
        if problem.is_none() {
            health.last_success = Some(now());
        } else if problem != health.problem {
            tracing::warn!(name, problem, "will try again");
        }
        health.problem = problem;
    }
}
