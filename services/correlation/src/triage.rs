//! The analyst's side: what there is to judge, and verdicts on it.

use rusqlite::{OptionalExtension, params};
use serde::Serialize;
use spoor_types::{Evidence, Finding, Host, Judgement, Time, Verdict};

use crate::{Correlator, StoreError, campaign::Campaign, store, story};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Subject {
    Campaign,
    /// A novel pattern that scored high, but below the alert threshold.
    Review,
}

#[derive(Clone, Debug, Serialize)]
pub struct TriageItem {
    pub id: String,
    pub subject: Subject,
    pub time: Time,
    pub hosts: Vec<Host>,
    pub score: f32,
    pub summary: String,
    pub evidence: Vec<Evidence>,
    pub verdict: Option<Judgement>,
}

impl Correlator {
    /// Campaigns, then the review queue, each oldest first.
    pub fn triage(&self) -> Result<Vec<TriageItem>, StoreError> {
        let campaigns: Vec<Campaign> =
            store::bodies(&self.database, "SELECT body FROM campaigns ORDER BY raised, rowid", [])?;
        let reviews: Vec<Finding> =
            store::bodies(&self.database, "SELECT body FROM findings WHERE campaign IS NULL ORDER BY time, rowid", [])?;
        let campaigns = campaigns.into_iter().map(|campaign| (Subject::Campaign, campaign));
        let item = |(subject, campaign): (Subject, Campaign)| {
            let verdict =
                store::bodies(&self.database, "SELECT judgement FROM verdicts WHERE subject = ?", [&campaign.id])?
                    .pop();
            let summary = story::summary(&campaign);
            let Campaign { id, raised: time, hosts, score, evidence, .. } = campaign;
            Ok(TriageItem { id, subject, time, hosts, score, summary, evidence, verdict })
        };
        campaigns
            .chain(reviews.iter().map(|finding| (Subject::Review, Campaign::from_finding(finding))))
            .map(item)
            .collect()
    }

    /// Records a judgement on a campaign or a review item, or with `None` takes it back. The result is for the graph
    /// service.
    pub fn judge(&mut self, id: &str, judgement: Option<Judgement>) -> Result<Verdict, StoreError> {
        // The id of a campaign that was merged away is that of a finding in the one that took it in.
        let owner = self
            .database
            .query_row("SELECT coalesce(campaign, id) FROM findings WHERE id = ?", [id], |row| row.get::<_, String>(0));
        let id = owner.optional()?.ok_or_else(|| StoreError::Unknown(id.to_owned()))?;
        let findings: Vec<Finding> = store::bodies(
            &self.database,
            "SELECT body FROM findings WHERE campaign = ?1 OR id = ?1 ORDER BY time, rowid",
            [&id],
        )?;
        match judgement {
            Some(judgement) => self.database.execute(
                "INSERT OR REPLACE INTO verdicts VALUES (?, ?)",
                params![id, serde_json::to_string(&judgement)?],
            )?,
            None => self.database.execute("DELETE FROM verdicts WHERE subject = ?", [&id])?,
        };
        let (hosts, patterns) = findings.into_iter().map(|finding| (finding.host, finding.pattern)).unzip();
        Ok(Verdict { id, judgement, hosts, patterns })
    }
}
