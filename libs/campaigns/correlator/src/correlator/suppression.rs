//! Adds and ends the rules that hide campaigns. Nothing is deleted, and a campaign that outgrows its rules alerts.

use rusqlite::params;
use spoor_api::{Rule, Suppression};
use spoor_records::Time;

use super::{Correlator, coverage::covers_part_of};
use crate::{StoreError, policy::DAY_SECONDS};

const MAX_RULES: usize = 1000;
const MAX_REASON_BYTES: usize = 1000;
const MAX_SECONDS: i64 = 366 * DAY_SECONDS;

impl Correlator {
    pub fn suppressions(&self) -> &[Suppression] {
        &self.suppressions
    }

    /// Returns the rule's number.
    pub fn suppress(&mut self, rule: Rule, actor: &str) -> Result<i64, StoreError> {
        if let Some(mistake) = self.mistake_in(&rule) {
            return Err(StoreError::Invalid(mistake.into()));
        }
        let suppression = Suppression { number: 0, author: actor.to_owned(), rule: rule.clone() };
        let body = serde_json::to_string(&suppression)?;
        self.suppressions.push(suppression);
        let outcome = self.transact(|| {
            let insert = "INSERT INTO suppressions (expires, body) VALUES (?, ?)";
            let number = self.database.insert(insert, params![rule.expires.0, body])?;
            let until = rule.expires.whole_seconds();
            let act = format!("added rule {number}, {}, until {until}: {}", rule.conditions(), rule.reason);
            self.audit(actor, "suppressions", act)?;
            self.save_all(|campaign| covers_part_of(&rule, campaign))?;
            Ok(number)
        });
        // Also after a failure, which must leave the rules as the database has them.
        self.load_suppressions()?;
        outcome
    }

    pub fn end_suppression(&mut self, number: i64, actor: &str) -> Result<(), StoreError> {
        let index = self.suppressions.iter().position(|suppression| suppression.number == number);
        self.suppressions.remove(index.ok_or_else(|| StoreError::Unknown(number.to_string()))?);
        let outcome = self.transact(|| {
            self.database.execute("DELETE FROM suppressions WHERE number = ?", [number])?;
            self.audit(actor, "suppressions", format!("ended rule {number}"))?;
            self.save_suppressed(Time(i64::MAX))
        });
        self.load_suppressions()?;
        outcome
    }

    pub(super) fn load_suppressions(&mut self) -> Result<(), StoreError> {
        self.suppressions = self.database.select("SELECT json_set(body, '$.number', number) FROM suppressions", [])?;
        Ok(())
    }

    pub(super) fn end_expired_suppressions(&mut self) -> Result<(), StoreError> {
        if self.suppressions.iter().all(|suppression| suppression.rule.expires > self.now) {
            return Ok(());
        }
        self.transact(|| {
            self.database.execute("DELETE FROM suppressions WHERE expires <= ?", [self.now.0])?;
            self.save_suppressed(self.now)
        })?;
        self.load_suppressions()
    }

    fn mistake_in(&self, rule: &Rule) -> Option<&'static str> {
        if rule.reason.trim().is_empty() || rule.reason.len() > MAX_REASON_BYTES {
            Some("a rule needs a reason of at most 1,000 bytes")
        } else if rule.conditions().is_empty() {
            Some("a rule needs a host, a peer, a port or a behaviour")
        } else if rule.expires <= self.now || rule.expires > self.now.plus_seconds(MAX_SECONDS) {
            Some("a rule must expire within a year")
        } else if self.suppressions.len() >= MAX_RULES {
            Some("there are 1,000 rules already")
        } else {
            None
        }
    }

    /// Saves the campaigns whose suppression ends by then, which lets them alert if no other rule covers them.
    fn save_suppressed(&self, ending_by: Time) -> Result<(), StoreError> {
        let query = "SELECT json_quote(id) FROM campaigns WHERE suppressed_until <= ?";
        for id in self.database.select::<String>(query, [ending_by.0])? {
            self.save(&mut self.find(&id)?)?;
        }
        Ok(())
    }
}
