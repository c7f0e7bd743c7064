//! The console's views as one file.

use std::collections::BTreeSet;

use spoor_api::{GraphView, HostDetail, QueueQuery, Status};
use spoor_correlator::{Correlator, StoreError};
use spoor_findings::{
    DetectorStatus,
    question::{Answer, Question},
};
use spoor_records::Host;
use spoor_text::name_of;

use crate::{
    Medium, campaign, health, host, layout,
    medium::{LINKED_HOSTS, campaign_anchor, host_anchor},
    queue,
};

/// Of each state. The queue's tabs still count them all.
const MAX_CAMPAIGNS: u32 = 200;

pub fn report(
    correlator: &Correlator,
    detector: DetectorStatus,
    ask: impl Fn(&Question) -> Answer,
) -> Result<String, StoreError> {
    let medium = Medium::File;
    let counts = correlator.counts()?;
    let mut views = Vec::new();
    let mut hosts = BTreeSet::<Host>::new();
    for &state in counts.keys() {
        let page = correlator.queue(&QueueQuery { state, limit: Some(MAX_CAMPAIGNS), cursor: None })?;
        views.push((name_of(state), queue::view(state, &page, &counts, medium)));
        for item in &page.items {
            views.push((campaign_anchor(&item.id), campaign::view(&correlator.campaign(&item.id)?, medium)));
            hosts.extend(item.assets.iter().take(LINKED_HOSTS).map(|asset| asset.host));
        }
    }
    for host in hosts {
        let graph = if let Answer::Host(view) = ask(&Question::Host(host)) { view } else { None };
        let detail = HostDetail { record: correlator.host(host)?, graph: GraphView::Answered { graph } };
        views.push((host_anchor(host), host::view(&detail, medium)));
    }
    views.push(("health".into(), health::view(&Status { detector: Some(detector), ..Status::default() }, medium)));
    Ok(layout::file(correlator.tenant(), &views))
}
