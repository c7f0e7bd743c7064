//! Stores a changed campaign, with everything that follows from the change.

use rusqlite::params;
use spoor_alerts::News;
use spoor_records::Time;
use spoor_text::name_of;

use super::Correlator;
use crate::{
    StoreError,
    campaign::Campaign,
    change::Change,
    news,
    policy::{self, Wait},
};

const RETRY_SECONDS: i64 = 60;

/// When a campaign's news goes out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Telling {
    WhenDue,
    /// The run is ending, so even small changes of its figures go out now.
    Finally,
    /// The campaign is large, and is saved early only for the sake of its containment requests.
    WithBatch,
    /// This process knows no outputs.
    NextRun,
}

impl Correlator {
    /// Saves the campaigns whose wait has ended by the clock, and so sends their alerts. A service calls it regularly.
    pub fn send_due_alerts(&mut self) -> Result<(), StoreError> {
        let query = "SELECT json_array(campaign, due) FROM schedule WHERE due_by_clock <= ? ORDER BY due_by_clock";
        let due = self.database.select(query, [self.now.0])?;
        if due.is_empty() { Ok(()) } else { self.transact(|| self.save_scheduled(due)) }
    }

    /// For the end of a run: every campaign tells all that it has not told yet.
    pub fn send_waiting_alerts(&mut self) -> Result<(), StoreError> {
        self.transact(|| {
            loop {
                let query = "SELECT json_quote(campaign) FROM schedule WHERE due IS NOT NULL ORDER BY due";
                let waiting: Vec<String> = self.database.select(query, [])?;
                if waiting.is_empty() {
                    return Ok(());
                }
                for id in waiting {
                    self.save_and_tell(&mut self.stored(&id)?, Telling::Finally)?;
                }
            }
        })
    }

    /// Saves the campaigns whose wait has ended by this event time.
    pub(super) fn save_due(&self, now: Time) -> Result<(), StoreError> {
        loop {
            let query = "SELECT json_array(campaign, due) FROM schedule WHERE due <= ? ORDER BY due";
            let due = self.database.select(query, [now.0])?;
            if due.is_empty() {
                return Ok(());
            }
            self.save_scheduled(due)?;
        }
    }

    /// A campaign that cannot be saved is put off, so that it holds up neither the others nor the next finding.
    fn save_scheduled(&self, campaigns: Vec<(String, Option<i64>)>) -> Result<(), StoreError> {
        for (id, due) in campaigns {
            let outcome = self.transact(|| {
                let mut campaign = self.stored(&id)?;
                campaign.checked = due.map_or(campaign.checked, |due| campaign.checked.max(Time(due)));
                self.save(&mut campaign)
            });
            match outcome {
                Err(error) if !error.is_disk_full() => {
                    tracing::error!(campaign = id, %error, "cannot save a campaign; will try again");
                    let put_off = "UPDATE schedule SET due = NULL, due_by_clock = ? WHERE campaign = ?";
                    self.database.execute(put_off, params![self.now.plus_seconds(RETRY_SECONDS).0, id])?;
                }
                other => other?,
            }
        }
        Ok(())
    }

    /// Makes changes that happened at `time`: at once in a small campaign, and with its next batch in a large one.
    pub(super) fn change(&self, id: &str, changes: Vec<Change>, time: Time) -> Result<(), StoreError> {
        let batch_seconds = self.batch_seconds(id)?;
        if batch_seconds > 0 {
            return changes.iter().try_for_each(|change| self.defer(id, change, time, Wait::for_batch(batch_seconds)));
        }
        let mut campaign = self.stored(id)?;
        self.apply_backlog(&mut campaign)?;
        for change in changes {
            change.apply_to(&mut campaign);
        }
        self.save(&mut campaign)
    }

    /// Also gives it its place in the queue, raises an alert if it has news, and updates its containment requests.
    pub(super) fn save(&self, campaign: &mut Campaign) -> Result<(), StoreError> {
        self.save_and_tell(campaign, Telling::WhenDue)
    }

    pub(super) fn save_and_tell(&self, campaign: &mut Campaign, telling: Telling) -> Result<(), StoreError> {
        self.apply_backlog(campaign)?;
        self.refresh_traffic(campaign)?;
        self.update_suppression(campaign)?;
        // A campaign that last alerted under Spoor 0.1.0 has no figures to compare with.
        if campaign.revision > 0 && campaign.alerted.totals.is_none() {
            campaign.alerted.totals = Some(campaign.totals());
            campaign.alerted.time = campaign.event_time();
            campaign.alerted.dated = Some(campaign.updated);
        }
        let whole = self.alert_with_actions(campaign)?;
        let now = campaign.event_time();
        let has_traffic_news = news::traffic_due(campaign).is_some_and(|due| due <= now || telling == Telling::Finally);
        let alerts = match news::of(campaign).or(has_traffic_news.then_some(News::Traffic)) {
            Some(news) if matches!(telling, Telling::WhenDue | Telling::Finally) => {
                self.announce(campaign, &whole, news)?
            }
            _ => Vec::new(),
        };
        self.database.execute(
            "INSERT INTO campaigns (id, raised, updated, review, state, priority, suppressed_until, body)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE
             SET raised = ?2, updated = ?3, review = ?4, state = ?5, priority = ?6, suppressed_until = ?7, body = ?8",
            params![
                campaign.id,
                campaign.raised.0,
                campaign.updated.0,
                campaign.review,
                name_of(campaign.state()),
                policy::priority(&whole),
                campaign.suppressed_until.map(|until| until.0),
                serde_json::to_string(campaign)?
            ],
        )?;
        self.schedule_what_is_left(campaign, telling)?;
        self.update_requests(campaign, &whole)?;
        for alert in alerts {
            self.enqueue_alert(&alert)?;
            self.new_alerts.borrow_mut().push(alert);
        }
        Ok(())
    }

    fn schedule_what_is_left(&self, campaign: &Campaign, telling: Telling) -> Result<(), StoreError> {
        self.reset_schedule(campaign)?;
        let now = campaign.event_time();
        let wait = match (news::of(campaign), news::traffic_due(campaign)) {
            (Some(_), _) if telling == Telling::NextRun => Wait::NONE,
            (Some(_), _) => Wait::for_batch(campaign.batch_seconds()),
            (None, Some(due)) => Wait::for_traffic_alert(now, due),
            (None, None) => return Ok(()),
        };
        self.schedule(&campaign.id, now, wait)
    }

    /// As it was last saved, without its backlog.
    fn stored(&self, id: &str) -> Result<Campaign, StoreError> {
        let found = self.database.select("SELECT body FROM campaigns WHERE id = ?", [id])?.pop();
        found.ok_or_else(|| StoreError::Unknown(id.to_owned()))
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
            let campaigns = self.load("SELECT body FROM campaigns WHERE id > ? ORDER BY id LIMIT 256", [&after])?;
            let Some(last) = campaigns.last() else { return Ok(()) };
            after = last.id.clone();
            for mut campaign in campaigns {
                visit(&mut campaign)?;
            }
        }
    }
}
