//! Adds and ends the rules that hide campaigns. Nothing is deleted, and a campaign that outgrows its rules alerts.

use rusqlite::params;
use spoor_api::{Rule, Suppression};
use spoor_records::Time;

use super::{Correlator, coverage::covered_until};
use crate::{StoreError, activity::Activity, policy::DAY_SECONDS};

/// Of rules in force. As many expired ones are kept, in case it was the clock that was wrong.
const MAX_RULES: usize = 1000;
const MAX_REASON_BYTES: usize = 1000;
const MAX_SECONDS: i64 = 366 * DAY_SECONDS;

impl Correlator {
    /// Those in force.
    pub fn suppressions(&self) -> Vec<Suppression> {
        self.rules_in_force().into_iter().cloned().collect()
    }

    /// Returns the rule's number.
    pub fn suppress(&mut self, rule: Rule, actor: &str) -> Result<i64, StoreError> {
        Ok(self.suppress_all(vec![rule], actor)?[0])
    }

    /// Adds all of the rules or none. Returns their numbers.
    pub fn suppress_all(&mut self, rules: Vec<Rule>, actor: &str) -> Result<Vec<i64>, StoreError> {
        self.check_rules(&rules)?;
        if rules.iter().any(|rule| rule.reason.trim().is_empty() || rule.reason.len() > MAX_REASON_BYTES) {
            return Err(StoreError::Invalid("a rule needs a reason of at most 1,000 bytes".into()));
        }
        let added: Vec<Suppression> = rules.into_iter().map(|rule| Suppression::new(rule, actor)).collect();
        self.suppressions.extend(added.iter().cloned());
        let outcome = self.transact(|| {
            let mut numbers = Vec::new();
            for suppression in &added {
                numbers.push(self.store_rule(suppression)?);
            }
            let oldest = "DELETE FROM suppressions WHERE number IN (
                              SELECT number FROM suppressions WHERE expires <= ? ORDER BY expires DESC LIMIT -1 OFFSET ?)";
            self.database.execute(oldest, [self.now.0, MAX_RULES as i64])?;
            self.save_covered()?;
            Ok(numbers)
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

    /// Shows what expired rules hid. If the clock has been set back, hides again what they cover.
    pub(super) fn end_expired_suppressions(&mut self) -> Result<(), StoreError> {
        let (earlier, later) = (self.rules_checked.min(self.now), self.rules_checked.max(self.now));
        if self.suppressions.iter().any(|each| each.rule.expires > earlier && each.rule.expires <= later) {
            let was_set_back = self.now < self.rules_checked;
            self.transact(|| if was_set_back { self.save_covered() } else { self.save_suppressed(self.now) })?;
        }
        self.rules_checked = self.now;
        Ok(())
    }

    /// Everything but their reasons.
    pub(super) fn check_rules(&self, rules: &[Rule]) -> Result<(), StoreError> {
        if rules.is_empty() {
            return Err(StoreError::Invalid(Rule::NEEDS_CONDITION.into()));
        }
        if self.rules_in_force().len() + rules.len() > MAX_RULES {
            return Err(StoreError::Invalid("there may be 1,000 rules in force; end some first".into()));
        }
        for rule in rules {
            if let Some(mistake) = rule.mistake() {
                return Err(StoreError::Invalid(mistake.into()));
            }
            if rule.expires <= self.now || rule.expires > self.now.plus_seconds(MAX_SECONDS) {
                return Err(StoreError::Invalid("a rule must expire within a year".into()));
            }
        }
        Ok(())
    }

    fn store_rule(&self, suppression: &Suppression) -> Result<i64, StoreError> {
        let rule = &suppression.rule;
        let insert = "INSERT INTO suppressions (expires, body) VALUES (?, ?)";
        let number = self.database.insert(insert, params![rule.expires.0, serde_json::to_string(suppression)?])?;
        let until = rule.expires.whole_seconds();
        let act = format!("added rule {number}, {}, until {until}: {}", suppression.covers(), rule.reason);
        self.audit(&suppression.author, "suppressions", act)?;
        Ok(number)
    }

    /// Saves the campaigns that the rules may hide, or hide for longer.
    fn save_covered(&self) -> Result<(), StoreError> {
        let rules = self.rules_in_force();
        self.save_all(|campaign| covered_until(&Activity::sample_of(campaign), &rules) > campaign.suppressed_until)
    }

    /// Saves the campaigns whose suppression ends by then, which lets them alert if they grew while they were hidden.
    fn save_suppressed(&self, ending_by: Time) -> Result<(), StoreError> {
        let query = "SELECT json_quote(id) FROM campaigns WHERE suppressed_until <= ?";
        for id in self.database.select::<String>(query, [ending_by.0])? {
            let mut campaign = self.find(&id)?;
            campaign.suppressed_until = None;
            self.save(&mut campaign)?;
        }
        Ok(())
    }
}
