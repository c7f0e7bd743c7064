//! A judged campaign, as the detector takes it.

use std::collections::HashSet;

use spoor_findings::{Evidence, Finding, JudgedEdge, Judgement, Verdict};

use crate::campaign::Campaign;

/// A verdict takes its edges from this many findings at most, the first.
pub(crate) const MAX_JUDGED_FINDINGS: u32 = 2000;

pub(crate) fn of(campaign: &Campaign, findings: &[Finding]) -> Verdict {
    let mut verdict = Verdict {
        judgement: campaign.verdict,
        hosts: campaign.hosts.clone(),
        on_review_item: campaign.review,
        ..Verdict::undo(campaign.id.clone())
    };
    let mut edges: Vec<(&Finding, usize, &Evidence)> = Vec::new();
    for finding in findings {
        edges.extend(finding.evidence.iter().enumerate().map(|(row, evidence)| (finding, row, evidence)));
    }
    if campaign.verdict == Some(Judgement::FalsePositive) {
        // A dismissal covers destinations, so each has its turn before another client or a repeat takes up the room.
        let mut destinations = HashSet::new();
        let (firsts, others): (Vec<_>, Vec<_>) = edges.into_iter().partition(|(_, _, edge)| {
            let place = if edge.behaviour.has_many_peers() { edge.client } else { edge.server };
            destinations.insert((edge.behaviour, place, edge.proto, edge.port))
        });
        edges = [firsts, others].concat();
    }

    let mut listed = HashSet::new();
    for (finding, row, evidence) in edges {
        let edge = JudgedEdge::from(evidence);
        let is_new = listed.insert(edge.clone());
        if verdict.edges.len() < Verdict::MAX_EDGES {
            let Some(features) = finding.edges.row(row) else { continue };
            verdict.edges.append(&features);
            verdict.judged.push(edge);
        } else if is_new && verdict.judged.len() < Verdict::MAX_JUDGED_EDGES {
            verdict.judged.push(edge);
        }
    }
    verdict
}
