//! The state of one campaign.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use spoor_alerts::{Signal, SignalKind, UserOnHost};
use spoor_assessment::Attribution;
use spoor_findings::{Evidence, FeatureRows, Finding, FindingKind, Judgement, Stage, Verdict};
use spoor_records::{Host, Time};

/// An alert carries this much evidence at most. The findings keep all of it.
const MAX_EVIDENCE: usize = 200;
const MAX_SIGNALS: usize = 100;
const MAX_FILES: usize = 10;
const MAX_USERS: usize = 50;

/// Which of the queue's views a campaign is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    #[default]
    Open,
    Review,
    Confirmed,
    Dismissed,
    Suppressed,
}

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
    pub signals: Vec<Signal>,
    pub users: Vec<UserOnHost>,
    /// One finding below the alert threshold. It is linked to nothing, and never alerts.
    pub review: bool,
    pub verdict: Option<Judgement>,
    pub suppressed_until: Option<Time>,
    pub revision: u32,
    /// Its `extent` when it last alerted.
    pub told: Option<[usize; 3]>,
}

impl Campaign {
    /// A verdict takes its edges from this many findings at most, the first.
    pub const MAX_JUDGED_FINDINGS: u32 = 100;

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
            signals: Vec::new(),
            users: Vec::new(),
            review: finding.kind == FindingKind::Review,
            verdict: None,
            suppressed_until: None,
            revision: 0,
            told: None,
        }
    }

    pub fn state(&self) -> State {
        match self.verdict {
            Some(Judgement::FalsePositive) => State::Dismissed,
            Some(Judgement::TruePositive) => State::Confirmed,
            None if self.suppressed_until.is_some() => State::Suppressed,
            None if self.review => State::Review,
            None => State::Open,
        }
    }

    /// Its judgement as the detector takes it, given its first findings.
    pub fn verdict_on(&self, findings: &[Finding]) -> Verdict {
        let mut edges = FeatureRows::default();
        for finding in findings {
            edges.append(&finding.edges);
        }
        edges.truncate(Verdict::MAX_EDGES);
        Verdict { id: self.id.clone(), judgement: self.verdict, hosts: self.hosts.clone(), edges }
    }

    /// Hosts, stages, and actors and dangerous files. A change in any of them is news.
    pub fn extent(&self) -> [usize; 3] {
        let dangerous = self.files().iter().filter(|file| file.is_dangerous()).count();
        [self.hosts.len(), self.stages.len(), self.actors().len() + dangerous]
    }

    /// An indicator that was given only as context names an actor only if the model accused the same peer.
    pub fn actors(&self) -> BTreeSet<&String> {
        let accused = |signal: &Signal| self.evidence.iter().any(|edge| Some(edge.server.address) == signal.peer);
        let telling = self.signals.iter().filter(|signal| signal.confidence > 0.0 || accused(signal));
        telling.flat_map(|signal| &signal.actors).collect()
    }

    /// Each file that the malware model has judged, once, the most urgent first.
    pub fn files(&self) -> Vec<&Attribution> {
        let mut files: Vec<&Attribution> = self.signals.iter().filter_map(|signal| signal.file.as_deref()).collect();
        files.sort_by(|a, b| b.priority.cmp(&a.priority).then(b.risk.total_cmp(&a.risk)));
        let mut seen = BTreeSet::new();
        files.retain(|file| seen.insert(&file.sha256));
        files.truncate(MAX_FILES);
        files
    }

    /// Each kind of outside source removes up to half of the doubt that is left, however often it repeats itself.
    pub fn confidence(&self) -> f32 {
        let kinds = [SignalKind::Endpoint, SignalKind::Identity, SignalKind::Intelligence];
        kinds.into_iter().fold(self.score, |score, kind| {
            // Without evidence from flows, the score is the intelligence's own.
            let independent = kind != SignalKind::Intelligence || !self.evidence.is_empty();
            let of_kind = self.signals.iter().filter(|signal| independent && signal.kind == kind);
            score + (1.0 - score) * of_kind.map(|signal| signal.confidence).fold(0.0, f32::max) / 2.0
        })
    }

    pub fn add_signal(&mut self, new: Signal) {
        let alike = |old: &Signal| (old.host, old.kind, &old.description) == (new.host, new.kind, &new.description);
        if self.signals.iter().any(|old| alike(old) && old.confidence >= new.confidence && old.stages == new.stages) {
            return;
        }
        if new.confidence > 0.0 {
            self.updated = self.updated.max(new.time);
            self.stages.extend(&new.stages);
            self.techniques
                .extend(new.techniques.iter().take(200_usize.saturating_sub(self.techniques.len())).cloned());
            new.user.iter().for_each(|user| self.add_user(UserOnHost { user: user.clone(), host: new.host }));
        }
        self.signals.push(new);
        self.signals.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        self.signals.truncate(MAX_SIGNALS);
        self.signals.sort_by_key(|signal| signal.time);
    }

    pub fn add_user(&mut self, user: UserOnHost) {
        if self.users.len() < MAX_USERS && !self.users.contains(&user) {
            self.users.push(user);
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.updated = self.updated.max(other.updated);
        self.score = self.score.max(other.score);
        self.stages.extend(other.stages);
        self.techniques.extend(other.techniques);
        self.merged.extend(other.merged);
        self.verdict = self.verdict.or(other.verdict);
        other.signals.into_iter().for_each(|signal| self.add_signal(signal));
        other.users.into_iter().for_each(|user| self.add_user(user));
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
