//! Refuses a verdict from somebody who has not seen the campaign as it stands.

use spoor_api::AuditEntry;
use spoor_findings::Judgement;
use spoor_text::name_of;

use super::Correlator;
use crate::{StoreError, campaign::Campaign, content_id};

impl Correlator {
    /// To be called before [`Self::judge`], under the same lock. `seen` is the `version` that the analyst was shown.
    /// Without one, it only keeps the analyst from reversing somebody else's verdict unawares.
    pub fn check_verdict(
        &self,
        id: &str,
        judgement: Option<Judgement>,
        seen: Option<&str>,
        actor: &str,
    ) -> Result<(), StoreError> {
        let campaign = match self.find(id) {
            Err(StoreError::Unknown(_)) => return Ok(()),
            found => found?,
        };
        let standing = self.standing_verdict(&campaign)?;
        let refusal = match seen {
            Some(seen) => {
                let (verdict, extent) = seen.split_once('-').unwrap_or((seen, ""));
                if verdict != verdict_version(&campaign, standing.as_ref()) {
                    format!("the verdict has changed since you looked: {}", describe(&campaign, standing.as_ref()))
                } else if judgement == Some(Judgement::FalsePositive) && extent != extent_version(&campaign) {
                    // A growing intrusion must stay easy to confirm.
                    "the campaign's hosts or stages have changed since you looked".to_owned()
                } else {
                    return Ok(());
                }
            }
            None => {
                let is_reversal = judgement.is_some() && judgement != campaign.verdict;
                if !is_reversal || standing.as_ref().is_none_or(|entry| entry.actor == actor) {
                    return Ok(());
                }
                format!("{}. To overrule that, undo it first", describe(&campaign, standing.as_ref()))
            }
        };
        Err(StoreError::Conflict(format!("{refusal}. Nothing was changed; look at the campaign again")))
    }

    /// Changes with the verdict, and with the hosts and the stages.
    pub(super) fn version_of(&self, campaign: &Campaign) -> Result<String, StoreError> {
        let standing = self.standing_verdict(campaign)?;
        Ok(format!("{}-{}", verdict_version(campaign, standing.as_ref()), extent_version(campaign)))
    }

    /// The audit trail's entry for the campaign's present verdict.
    fn standing_verdict(&self, campaign: &Campaign) -> Result<Option<AuditEntry>, StoreError> {
        if campaign.verdict.is_none() {
            return Ok(None);
        }
        let query = "SELECT json_set(body, '$.number', number) FROM audit
                     WHERE subject = ? AND body ->> 'act' LIKE 'judged %' ORDER BY number DESC LIMIT 1";
        Ok(self.database.select(query, [&campaign.id])?.pop())
    }
}

fn verdict_version(campaign: &Campaign, standing: Option<&AuditEntry>) -> String {
    let letter = match campaign.verdict {
        None => 'n',
        Some(Judgement::TruePositive) => 't',
        Some(Judgement::FalsePositive) => 'f',
    };
    format!("{letter}{}", standing.map_or(0, |entry| entry.number))
}

fn extent_version(campaign: &Campaign) -> String {
    let hosts: Vec<String> = campaign.hosts.iter().map(ToString::to_string).collect();
    format!("{:.8}", content_id(format!("{} {}", hosts.join(","), campaign.stages.len())))
}

fn describe(campaign: &Campaign, standing: Option<&AuditEntry>) -> String {
    match (campaign.verdict, standing) {
        (None, _) => "it now has none".to_owned(),
        (Some(judgement), None) => format!("it is judged a {}", name_of(judgement)),
        (Some(judgement), Some(entry)) => {
            format!("{} judged it a {} at {}", entry.actor, name_of(judgement), entry.time.whole_seconds())
        }
    }
}
