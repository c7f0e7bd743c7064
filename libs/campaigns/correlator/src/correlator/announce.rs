//! Makes the alerts that tell a campaign's news: one for a small campaign, and instalments for a large one.

use foldhash::HashSet;
use rusqlite::params;
use spoor_alerts::{Alert, News, Signal};
use spoor_findings::{Evidence, Finding};
use spoor_records::Host;

use super::Correlator;
use crate::{
    StoreError, abridge,
    campaign::Campaign,
    name_list::name_list,
    news::{self, Instalment, Untold},
    policy::MAX_ALERTS_IN_BATCH,
};

/// An instalment explains this much of the whole campaign's evidence, beside one line on each victim that it names.
const EXPLAINED_IN_INSTALMENT: usize = 6;

impl Correlator {
    /// `whole` is the campaign as the API shows it. The campaign notes what has been told, which may not be all.
    pub(super) fn announce(
        &self,
        campaign: &mut Campaign,
        whole: &Alert,
        news: News,
    ) -> Result<Vec<Alert>, StoreError> {
        if Some(whole.severity) > campaign.alerted.severity {
            campaign.tell_all_again();
            campaign.alerted.severity = Some(whole.severity);
        }
        let peak_severity = campaign.alerted.severity.filter(|peak| *peak > whole.severity);
        // New figures revise an alert and accuse nobody anew, so a rule that pages on recent alerts must not fire again.
        let time = campaign.alerted.dated.filter(|_| news == News::Traffic).unwrap_or(whole.time);
        campaign.alerted.dated = Some(time);
        let mut template = Alert { time, news: Some(news), peak_severity, ..whole.clone() };
        let is_whole = news != News::Withdrawn && news::fits_one_alert(campaign);
        if !is_whole {
            strip(&mut template, news);
        }

        let mut untold = Untold::of(campaign);
        let mut alerts = Vec::new();
        while alerts.is_empty() || (!untold.is_empty() && alerts.len() < MAX_ALERTS_IN_BATCH) {
            let instalment = untold.take_instalment();
            campaign.revision += 1;
            let mut alert = Alert {
                revision: campaign.revision,
                message_id: self.tenant.message_id(&campaign.id, campaign.revision),
                removed: instalment.removed.clone(),
                ..template.clone()
            };
            if news == News::Corrected && !alert.removed.is_empty() {
                alert.summary += &format!(" No longer part of it: {}.", name_list(&alert.removed));
            }
            if news == News::Withdrawn {
                alert.merged = instalment.merged;
            } else if !is_whole {
                self.name_victims(&mut alert, campaign, instalment)?;
            }
            abridge::to_size(&mut alert);
            alerts.push(alert);
        }
        let has_told_all = untold.is_empty();
        untold.record_in(campaign);
        campaign.note_alert(has_told_all);
        Ok(alerts)
    }

    fn name_victims(&self, alert: &mut Alert, campaign: &Campaign, instalment: Instalment) -> Result<(), StoreError> {
        let Instalment { mut hosts, merged, .. } = instalment;
        // Receivers expect an alert to be about somebody.
        if hosts.is_empty() {
            hosts.extend(campaign.hosts.first());
        }
        for host in &hosts {
            let is_explained = alert.evidence.iter().any(|edge| edge.client == *host || edge.server == *host);
            if !is_explained {
                alert.evidence.extend(self.first_evidence_against(*host, &campaign.id)?);
            }
            if alert.signals.iter().all(|signal| signal.host != *host) {
                alert.signals.extend(self.first_sighting_of(*host, &campaign.id)?);
            }
        }
        alert.evidence.sort_by_key(Evidence::first_seen);
        let named: HashSet<&Host> = hosts.iter().collect();
        alert.signals.retain(|signal| named.contains(&signal.host));
        alert.signals.sort_by_key(|signal| signal.time);
        alert.users.retain(|logon| named.contains(&logon.host));
        alert.hosts = hosts.iter().map(|host| host.address).collect();
        alert.assets = hosts.iter().map(|host| self.assets.describe(*host)).collect();
        alert.merged = merged;
        alert.partial = true;
        alert.abridged = true;
        Ok(())
    }

    fn first_sighting_of(&self, host: Host, campaign: &str) -> Result<Option<Signal>, StoreError> {
        let query = "SELECT signals.body FROM findings INDEXED BY findings_by_victim JOIN signals ON signals.id = cause
                     WHERE findings.host = ? AND campaign = ? ORDER BY findings.time LIMIT 1";
        Ok(self.database.select(query, params![host.to_string(), campaign])?.pop())
    }

    fn first_evidence_against(&self, host: Host, campaign: &str) -> Result<Option<Evidence>, StoreError> {
        let query = "SELECT body FROM findings INDEXED BY findings_by_victim
                     WHERE host = ? AND campaign = ? AND cause IS NULL ORDER BY time LIMIT 1";
        let Some(finding) = self.database.select::<Finding>(query, params![host.to_string(), campaign])?.pop() else {
            return Ok(None);
        };
        let readings = self.readings_of_finding(&finding.id)?;
        let Some(mut evidence) = finding.evidence.into_iter().next() else { return Ok(None) };
        readings.bring_up_to_date(&mut evidence);
        abridge::drop_explanation(&mut evidence);
        Ok(Some(evidence))
    }
}

/// Leaves what every instalment repeats. An alert that withdraws a campaign accuses nobody.
fn strip(alert: &mut Alert, news: News) {
    alert.hosts = Vec::new();
    alert.assets = Vec::new();
    alert.merged = Vec::new();
    abridge::keep_most_telling(&mut alert.evidence, EXPLAINED_IN_INSTALMENT);
    if news == News::Withdrawn {
        alert.evidence.clear();
        alert.signals.clear();
        alert.users.clear();
        alert.actors.clear();
        alert.malware.clear();
    }
}
