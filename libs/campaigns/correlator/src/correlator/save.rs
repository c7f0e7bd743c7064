//! Stores a changed campaign, with everything that follows from the change.

use rusqlite::params;
use spoor_text::name_of;

use super::Correlator;
use crate::{StoreError, campaign::Campaign, policy};

impl Correlator {
    /// Also gives it its place in the queue, raises an alert if it has grown, and updates its containment requests.
    pub(super) fn save(&self, campaign: &mut Campaign) -> Result<(), StoreError> {
        self.update_suppression(campaign)?;
        let has_news = campaign.may_alert() && campaign.alerted_extent != Some(campaign.extent());
        if has_news {
            campaign.revision += 1;
            campaign.alerted_extent = Some(campaign.extent());
        }
        let alert = self.alert(campaign);
        self.database.execute(
            "INSERT INTO campaigns (id, raised, updated, review, state, priority, suppressed_until, body)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE
             SET updated = ?3, review = ?4, state = ?5, priority = ?6, suppressed_until = ?7, body = ?8",
            params![
                campaign.id,
                campaign.raised.0,
                campaign.updated.0,
                campaign.review,
                name_of(campaign.state()),
                policy::priority(&alert),
                campaign.suppressed_until.map(|until| until.0),
                serde_json::to_string(campaign)?
            ],
        )?;
        self.update_requests(campaign, &alert)?;
        if has_news {
            self.enqueue_alert(&alert)?;
            self.new_alerts.borrow_mut().push(alert);
        }
        Ok(())
    }

    /// Saves each affected campaign again, after a change of assets or rules.
    pub(super) fn save_all(&self, is_affected: impl Fn(&Campaign) -> bool) -> Result<(), StoreError> {
        self.for_each_campaign(|campaign| if is_affected(campaign) { self.save(campaign) } else { Ok(()) })
    }

    /// It reads a few at a time.
    pub(super) fn for_each_campaign(
        &self,
        mut visit: impl FnMut(&mut Campaign) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let mut after = String::new();
        loop {
            let query = "SELECT body FROM campaigns WHERE id > ? ORDER BY id LIMIT 256";
            let campaigns: Vec<Campaign> = self.database.select(query, [&after])?;
            let Some(last) = campaigns.last() else { return Ok(()) };
            after = last.id.clone();
            for mut campaign in campaigns {
                visit(&mut campaign)?;
            }
        }
    }
}
