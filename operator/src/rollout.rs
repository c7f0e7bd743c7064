//! Lets an upgrade of the operator or the chart restart only a few tenants at a time.
//!
//! A tenant keeps its turn until its pods are ready again, so a release that does not start stops the rollout.

use std::collections::HashSet;

pub struct Rollout {
    limit: usize,
    /// Tenant UIDs.
    upgrading: HashSet<String>,
}

impl Rollout {
    pub fn new(limit: usize) -> Self {
        Self { limit, upgrading: HashSet::new() }
    }

    /// Takes over the turns that, by the tenants' status, an earlier operator gave.
    pub fn resume(&mut self, upgrading: impl IntoIterator<Item = String>) {
        self.upgrading.extend(upgrading);
    }

    /// Whether the tenant has a turn, after giving it one if any is free.
    pub fn ask(&mut self, uid: &str) -> bool {
        if self.upgrading.len() < self.limit {
            self.upgrading.insert(uid.to_owned());
        }
        self.has_turn(uid)
    }

    pub fn has_turn(&self, uid: &str) -> bool {
        self.upgrading.contains(uid)
    }

    pub fn finish(&mut self, uid: &str) {
        self.upgrading.remove(uid);
    }

    pub fn retain(&mut self, tenants: &HashSet<String>) {
        self.upgrading.retain(|uid| tenants.contains(uid));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_are_limited_and_outlive_the_operator() {
        let mut rollout = Rollout::new(2);
        rollout.resume(["a".to_owned()]);
        assert_eq!(["b", "c", "a"].map(|uid| rollout.ask(uid)), [true, false, true]);
        rollout.finish("a");
        assert_eq!(["c", "d"].map(|uid| rollout.ask(uid)), [true, false]);
    }
}
