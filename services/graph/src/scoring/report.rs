//! Decides which scores become findings.

use std::collections::VecDeque;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use spoor_model::{features::CLASSES, network::read_behaviours, sigmoid};
use spoor_types::{
    Behaviour, Finding, FindingKind, Host, RaisedBy, Sensitivity,
    inference::{InferenceError, Scored},
};

use super::{Call, Scorer, head::likeness};
use crate::{
    Names, Snapshot,
    clock::{self, DAY, Millis},
    explain::{Accused, Usual, explain},
    graph::Graph,
};

/// Evidence is sent again after this long, which keeps its campaign open.
const REPEAT: Millis = DAY;
/// How long after its last finding a host counts as being under an open campaign.
const OPEN: Millis = 7 * DAY;
const MAX_EVIDENCE: usize = 4;
/// Peers reported for one behaviour of one host in a day. A scan has thousands.
const MAX_PEERS: usize = 8;
/// Log-odds below the alert threshold from which a novel pattern is queued for review.
const REVIEW_MARGIN: f32 = 4.0;
const MAX_REVIEWS_PER_DAY: usize = 20;
const REVIEW_MEMORY: usize = 256;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Reports {
    sent: HashMap<Host, Vec<(Behaviour, Host, Millis)>>,
    reviewed: VecDeque<(Millis, Vec<f32>)>,
}

impl Reports {
    pub fn acquit(&mut self, host: &Host) {
        self.sent.remove(host);
    }

    fn is_named(&self, host: &Host, now: Millis) -> bool {
        self.sent.get(host).is_some_and(|sent| sent.iter().any(|&(.., at)| now - at < OPEN))
    }

    /// Records the evidence and returns true, unless it was sent lately.
    fn is_news(&mut self, host: Host, behaviour: Behaviour, peer: Host, now: Millis) -> bool {
        let sent = self.sent.entry(host).or_default();
        sent.retain(|&(kind, _, at)| now - at < if kind == behaviour { REPEAT } else { OPEN });
        let same_kind = || sent.iter().filter(|&&(kind, ..)| kind == behaviour);
        let news = same_kind().count() < MAX_PEERS && same_kind().all(|&(_, other, _)| other != peer);
        sent.extend(news.then_some((behaviour, peer, now)));
        news
    }

    /// Records the edge and returns true if nothing like it was queued before, and today's queue has room.
    fn is_novel(&mut self, edge: &[f32], now: Millis) -> bool {
        let today = self.reviewed.iter().filter(|(at, _)| now - at < DAY).count();
        let novel = today < MAX_REVIEWS_PER_DAY && self.reviewed.iter().all(|(_, other)| likeness(edge, other) < 0.5);
        self.reviewed.extend(novel.then(|| (now, edge.to_vec())));
        self.reviewed.drain(..self.reviewed.len().saturating_sub(REVIEW_MEMORY));
        novel
    }
}

impl Scorer {
    pub(super) fn report(
        &mut self,
        graph: &mut Graph,
        snapshot: &Snapshot,
        scored: &Scored,
        call: &mut Call,
    ) -> Result<(), InferenceError> {
        let (operating, now) = (&call.card.operating, graph.clock.now);
        let shift = self.drift.shift(operating.usual_peak);
        let threshold = operating.alert
            + match call.settings.sensitivity {
                Sensitivity::Low => 1.5,
                Sensitivity::Normal => 0.0,
                Sensitivity::High => -1.5,
            };
        for row in 0..snapshot.len() {
            let host = Names(graph).host(snapshot, row);
            let mut edges = self.accuse(snapshot, row, scored, scored.logits[row] - shift, threshold);
            let Some(&Accused { logit, row: strongest, .. }) = edges.first() else { continue };

            // Adding a stage to a host that is already named accuses nobody new, so it takes less evidence.
            let needed = if self.reports.is_named(&host, now) { threshold - 2.0 } else { threshold };
            let kind = if logit >= needed {
                let peer = |edge: &Accused| {
                    let identity = Names(graph).edge(snapshot, edge.row);
                    if identity.client == host { identity.server } else { identity.client }
                };
                let mut room = MAX_EVIDENCE;
                edges.retain(|edge| {
                    let convincing = edge.row == strongest || edge.probability > 0.8;
                    let keep = room > 0 && convincing && self.reports.is_news(host, edge.behaviour, peer(edge), now);
                    room -= usize::from(keep);
                    keep
                });
                FindingKind::Compromise
            } else if logit >= threshold - REVIEW_MARGIN && self.reports.is_novel(snapshot.edge_row(strongest), now) {
                edges.truncate(1);
                FindingKind::Review
            } else {
                continue;
            };
            if edges.is_empty() {
                continue;
            }

            if let Some(profile) = graph.profile_mut(snapshot.hosts[row]).filter(|_| kind == FindingKind::Compromise) {
                profile.suspect_until = Some(now + OPEN);
            }
            let usual =
                Usual { host: &self.host_statistics.mean, edges: self.edge_statistics.each_ref().map(|s| &s.mean[..]) };
            let evidence = explain(graph, snapshot, row, &edges, &usual, call.inference)?;
            let content: String =
                evidence.iter().map(|e| format!(" {:?} {} {} {:?}", e.behaviour, e.client, e.server, e.port)).collect();
            call.watcher.finding(Finding {
                id: format!("{:.24x}", Sha256::digest(format!("{kind:?} {now} {host}{content}"))),
                kind,
                time: clock::time(now),
                host,
                score: operating.calibration.probability(logit),
                pattern: edges.iter().flat_map(|edge| snapshot.edge_row(edge.row)).copied().collect(),
                evidence,
            });
        }
        self.reports.sent.retain(|_, sent| sent.iter().any(|&(.., at)| now - at < OPEN));
        Ok(())
    }

    /// One host's edges after the tenant's head has had its say, the most hostile first.
    fn accuse(
        &self,
        snapshot: &Snapshot,
        row: usize,
        scored: &Scored,
        host_logit: f32,
        threshold: f32,
    ) -> Vec<Accused> {
        let read = |edge: usize| read_behaviours(&scored.behaviours[edge * CLASSES..]);
        let strongest = snapshot.span(row).map(|edge| read(edge).0).fold(f32::MIN, f32::max);
        let judge = |edge: usize| {
            let ((hostile, behaviour), features) = (read(edge), snapshot.edge_row(edge));
            let dismissal = self.head.dismissal(features);
            // The host's log-odds belong to its strongest edge. Without that edge, the next would earn that much less.
            let logit = host_logit - (strongest - hostile) - dismissal;
            let accused = Accused {
                row: edge,
                logit,
                behaviour,
                probability: sigmoid(hostile - dismissal),
                attention: scored.attention[edge],
                raised_by: RaisedBy::Model,
            };
            if logit < threshold && dismissal < 1.0 && self.head.recognises(features) {
                return Accused { logit: threshold, raised_by: RaisedBy::TunedModel, ..accused };
            }
            accused
        };
        let mut edges: Vec<Accused> = snapshot.span(row).map(judge).collect();
        edges.sort_by(|a, b| b.logit.total_cmp(&a.logit));
        edges
    }
}
