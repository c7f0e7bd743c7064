//! What ties one finding to another.

use spoor_findings::{Finding, OtherEnd};

/// Something that a finding touches.
pub(crate) struct Link {
    pub key: String,
    /// Two findings are one campaign if they share a key that is strong for at least one of them. A busy server that
    /// two intruders both reach is weak for each, so it joins them only once it is itself named.
    pub strong: bool,
}

pub(crate) fn of(finding: &Finding) -> Vec<Link> {
    let mut links = vec![Link { key: finding.host.to_string(), strong: true }];
    for evidence in &finding.evidence {
        let peer = if evidence.client == finding.host { evidence.server } else { evidence.client };
        let strong = match evidence.behaviour.facts().other_end {
            OtherEnd::Victim => !evidence.shared_peer || peer == evidence.client,
            OtherEnd::StagingServer => false,
            // A resolver or a proxy is no part of the campaign.
            OtherEnd::IntrudersServer if evidence.shared_peer => continue,
            OtherEnd::IntrudersServer => true,
            OtherEnd::Bystander => continue,
        };
        links.push(Link { key: peer.to_string(), strong });
    }
    links
}
