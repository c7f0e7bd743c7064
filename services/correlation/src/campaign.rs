//! The state of one campaign.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use spoor_types::{Evidence, Finding, Host, Stage, Time};

/// An alert carries this much evidence at most. The findings keep all of it.
const MAX_EVIDENCE: usize = 200;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Campaign {
    pub id: String,
    pub raised: Time,
    pub updated: Time,
    /// In the order in which they were named.
    pub hosts: Vec<Host>,
    pub stages: BTreeSet<Stage>,
    pub techniques: BTreeSet<String>,
    pub score: f32,
    /// The first sighting of each behaviour on each edge, oldest first.
    pub evidence: Vec<Evidence>,
    pub merged: Vec<String>,
}

impl Campaign {
    pub fn from_finding(finding: &Finding) -> Self {
        Self {
            id: finding.id.clone(),
            raised: finding.time,
            updated: finding.time,
            hosts: vec![finding.host],
            stages: finding.evidence.iter().flat_map(|evidence| evidence.behaviour.stages()).copied().collect(),
            techniques: finding.evidence.iter().map(|evidence| evidence.technique.clone()).collect(),
            score: finding.score,
            evidence: finding.evidence.clone(),
            merged: Vec::new(),
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.updated = self.updated.max(other.updated);
        self.score = self.score.max(other.score);
        self.stages.extend(other.stages);
        self.techniques.extend(other.techniques);
        self.merged.extend(other.merged);
        for host in other.hosts {
            if !self.hosts.contains(&host) {
                self.hosts.push(host);
            }
        }
        for new in other.evidence {
            let same_kind = || self.evidence.iter().filter(|old| old.behaviour == new.behaviour);
            let repeated = same_kind().any(|old| (old.client, old.server) == (new.client, new.server));
            // A few probes tell a scan's story, and a new behaviour always has room.
            let enough = same_kind().filter(|old| old.client == new.client).count()
                >= if new.behaviour.has_many_peers() { 2 } else { 24 };
            if !repeated && !enough && (self.evidence.len() < MAX_EVIDENCE || same_kind().next().is_none()) {
                self.evidence.push(new);
            }
        }
        self.evidence.sort_by_key(|evidence| evidence.time);
    }
}
