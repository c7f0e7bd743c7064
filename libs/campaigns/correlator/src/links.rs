//! What ties one finding to another.

use foldhash::HashMap;
use spoor_alerts::Signal;
use spoor_findings::{Finding, OtherEnd};

/// Something that a finding touches.
pub(crate) struct Link {
    pub key: String,
    /// Two findings are one campaign if they share a key that is strong for at least one of them. A busy server that
    /// two intruders both reach is weak for each, so it joins them only once it is itself named.
    pub strong: bool,
}

/// `cause` is the intelligence behind a finding that the graph did not make.
pub(crate) fn of(finding: &Finding, cause: Option<&Signal>) -> Vec<Link> {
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
    if let Some(peer) = cause.and_then(|signal| signal.peer) {
        links.push(Link { key: peer.to_string(), strong: true });
    }
    links
}

/// Given the links of some findings, returns for each finding the index of the first one that it is tied to.
pub(crate) fn groups(findings: &[&[Link]]) -> Vec<usize> {
    let mut by_key: HashMap<&str, (bool, Vec<usize>)> = HashMap::default();
    for (index, links) in findings.iter().enumerate() {
        for link in *links {
            let (is_strong, sharers) = by_key.entry(&link.key).or_default();
            *is_strong |= link.strong;
            sharers.push(index);
        }
    }
    let mut groups = vec![None; findings.len()];
    for first in 0..findings.len() {
        let mut reached = vec![first];
        while let Some(index) = reached.pop() {
            if groups[index].is_some() {
                continue;
            }
            groups[index] = Some(first);
            for link in findings[index] {
                if let Some((true, sharers)) = by_key.remove(link.key.as_str()) {
                    reached.extend(sharers);
                }
            }
        }
    }
    groups.into_iter().flatten().collect()
}
