//! The console's views as one file.

use std::collections::BTreeSet;

use spoor_correlator::{Correlator, QueueQuery, StoreError};
use spoor_findings::{
    DetectorStatus,
    question::{Answer, Question},
};
use spoor_records::Host;
use spoor_text::name_of;

use super::{Medium, campaign, health, host, layout, queue, widgets::host_anchor};
use crate::workers::Status;

/// Of each state. The queue's tabs still count them all.
const MAX_CAMPAIGNS: u32 = 200;

pub fn report(
    correlator: &Correlator,
    detector: DetectorStatus,
    ask: impl Fn(&Question) -> Answer,
) -> Result<String, StoreError> {
    let (counts, medium) = (correlator.counts()?, Medium::File);
    let (mut views, mut hosts) = (Vec::new(), BTreeSet::<Host>::new());
    for &state in counts.keys() {
        let page = correlator.queue(&QueueQuery { state, limit: Some(MAX_CAMPAIGNS), cursor: None })?;
        views.push((name_of(state), queue::view(state, &page, &counts, medium)));
        for item in &page.items {
            views.push((format!("campaign-{}", item.id), campaign::view(&correlator.campaign(&item.id)?, medium)));
            hosts.extend(item.assets.iter().map(|asset| asset.host));
        }
    }
    for host in hosts {
        let view = if let Answer::Host(view) = ask(&Question::Host(host)) { view } else { None };
        views.push((host_anchor(host), host::view(&correlator.host(host)?, &Ok(view), medium)));
    }
    views.push(("health".into(), health::view(&Status { detector: Some(detector), ..Status::default() }, medium)));
    Ok(layout::file(&correlator.tenant, &views))
}
