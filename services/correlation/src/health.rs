use std::{
    collections::BTreeMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use spoor_api::Health;

use crate::{clock::now, lock::lock};

/// A write that has no timeout of its own counts as a problem after this long.
const STALLED_AFTER: Duration = Duration::from_secs(5);

/// How each output, or each feed, is doing, by name.
#[derive(Default)]
pub(crate) struct HealthTable(Mutex<BTreeMap<String, Entry>>);

#[derive(Default)]
struct Entry {
    health: Health,
    /// Why a message was last set aside.
    refusal: Option<String>,
    write_begun: Option<Instant>,
}

impl HealthTable {
    pub fn snapshot(&self) -> BTreeMap<String, Health> {
        let mut snapshot = BTreeMap::new();
        for (name, entry) in lock(&self.0).iter() {
            let mut health = entry.health.clone();
            if entry.write_begun.is_some_and(|begun| begun.elapsed() >= STALLED_AFTER) {
                health.problem = Some("its reader has stopped reading".to_owned());
            }
            snapshot.insert(name.clone(), health);
        }
        snapshot
    }

    pub fn set_count(&self, name: &str, count: u64) {
        self.change(name, |entry| entry.health.count = count);
    }

    /// Records how an attempt ended, and logs each new kind of failure once.
    pub fn record_attempt(&self, name: &str, problem: Option<String>) {
        self.change(name, |Entry { health, .. }| {
            if problem.is_none() {
                health.last_success = Some(now());
            } else if problem != health.problem {
                tracing::warn!(name, problem, "will try again");
            }
            health.problem = problem;
        });
    }

    pub fn clear_problem(&self, name: &str) {
        self.change(name, |entry| entry.health.problem = None);
    }

    /// The last failure has turned out to be one message's, so it lasts as long as that message and no longer.
    pub fn record_refusal(&self, name: &str, reason: &str) {
        self.change(name, |entry| {
            entry.health.problem = None;
            entry.refusal = Some(reason.to_owned());
        });
    }

    pub fn last_refusal(&self, name: &str) -> Option<String> {
        lock(&self.0).get(name)?.refusal.clone()
    }

    pub fn watch_write<T>(&self, name: &str, write: impl FnOnce() -> T) -> T {
        self.change(name, |entry| entry.write_begun = Some(Instant::now()));
        let outcome = write();
        self.change(name, |entry| entry.write_begun = None);
        outcome
    }

    fn change(&self, name: &str, change: impl FnOnce(&mut Entry)) {
        change(lock(&self.0).entry(name.to_owned()).or_default());
    }
}
