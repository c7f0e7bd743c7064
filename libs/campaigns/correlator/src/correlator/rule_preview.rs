//! Suggests suppression rules for a campaign, and shows what rules would hide before they are saved.

use spoor_api::{CoveredCampaign, Rule, RulePreview, State, SuggestedRules, Suppression};

use super::Correlator;
use crate::{StoreError, activity::Activity, alert, campaign::Campaign, policy::DAY_SECONDS};

impl Correlator {
    /// The narrowest rules that cover what the campaign has done and the rules in force do not.
    pub fn suggest_rules(&self, id: &str) -> Result<SuggestedRules, StoreError> {
        let in_force = self.rules_in_force();
        let expires = self.now.plus_seconds(i64::from(Rule::USUAL_DAYS) * DAY_SECONDS);
        let mut suggested = SuggestedRules { items: Vec::new(), complete: true };
        for activity in self.all_activities(&self.find(id)?)? {
            let rule = activity.narrowest_rule(expires);
            if suggested.items.contains(&rule) || activity.covered_until(&in_force).is_some() {
                continue;
            }
            if suggested.items.len() == Rule::MAX_AT_ONCE {
                suggested.complete = false;
                break;
            }
            suggested.items.push(rule);
        }
        Ok(suggested)
    }

    /// What would leave the queue if these joined the rules in force. It stores nothing.
    pub fn preview_rules(&self, rules: Vec<Rule>) -> Result<RulePreview, StoreError> {
        if rules.len() > Rule::MAX_AT_ONCE {
            return Err(StoreError::Invalid(format!("a preview may have {} rules", Rule::MAX_AT_ONCE)));
        }
        self.check_rules(&rules)?;
        let new: Vec<Suppression> = rules.into_iter().map(|rule| Suppression::new(rule, "")).collect();
        let mut all = self.rules_in_force();
        all.extend(&new);

        let mut preview = RulePreview { covers: new.iter().map(Suppression::covers).collect(), ..Default::default() };
        let mut visit = |campaign: &mut Campaign| {
            let is_covered = |activity: &Activity| new.iter().any(|rule| activity.is_covered_by(rule));
            if !matches!(campaign.state(), State::Open | State::Review) {
                return Ok(());
            }
            let group = if self.hidden_until(campaign, &all)?.is_some() {
                &mut preview.hidden
            } else if Activity::sample_of(campaign).iter().any(is_covered) {
                &mut preview.partly_covered
            } else {
                return Ok(());
            };
            group.count += 1;
            if group.items.len() < RulePreview::MAX_LISTED {
                let summary = alert::summary(campaign);
                group.items.push(CoveredCampaign { id: campaign.id.clone(), state: campaign.state(), summary });
            }
            Ok(())
        };
        self.for_each_campaign(&mut visit)?;
        Ok(preview)
    }
}
