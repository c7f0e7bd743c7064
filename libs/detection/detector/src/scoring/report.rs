//! Decides which scores become findings.

use std::collections::VecDeque;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use spoor_findings::{Behaviour, Finding, FindingKind, RaisedBy};
use spoor_model::{
    Family, Operating,
    features::EdgeFeature,
    inference::{InferenceError, Scored},
    sigmoid,
};
use spoor_records::Host;
use spoor_settings::Sensitivity;

use super::{Call, Scorer, head::likeness};
use crate::{
    Names, Snapshot, clock,
    clock::{DAY, Millis},
    explain::{Accused, Usual, explain},
    graph::Graph,
};

/// Evidence is sent again after this long, which keeps its campaign open.
const REPEAT: Millis = DAY;
/// How long after its last finding a host counts as being under an open campaign.
const OPEN: Millis = 7 * DAY;
/// Edges of one behaviour in one finding.
const MAX_EVIDENCE: usize = 3;
/// Peers reported for one behaviour of one host in a day. A scan has thousands.
const MAX_PEERS: usize = 8;
/// Log-odds below the alert threshold from which a novel pattern is queued for review.
const REVIEW_MARGIN: f32 = 2.5;
const MAX_REVIEWS_PER_DAY: usize = 10;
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

    /// Nothing like this edge was queued before, and today's queue is not full.
    fn has_room_for(&self, edge: &[f32], now: Millis) -> bool {
        let today = self.reviewed.iter().rev().take_while(|(at, _)| now - at < DAY).count();
        today < MAX_REVIEWS_PER_DAY && self.reviewed.iter().all(|(_, other)| likeness(edge, other) < 0.5)
    }

    fn queue(&mut self, edge: &[f32], now: Millis) {
        self.reviewed.push_back((now, edge.to_vec()));
        self.reviewed.drain(..self.reviewed.len().saturating_sub(REVIEW_MEMORY));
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
        let threshold = match call.settings.sensitivity {
            Sensitivity::Low => 1.5,
            Sensitivity::Normal => 0.0,
            Sensitivity::High => -1.5,
        };
        for row in 0..snapshot.len() {
            let host = Names(graph).host(snapshot, row);
            let mut edges = self.accuse(snapshot, row, scored, operating, threshold);
            let Some(&Accused { margin, row: strongest, .. }) = edges.first() else { continue };

            // Adding a stage to a host that is already named accuses nobody new, so it takes less evidence.
            let needed = if self.reports.is_named(&host, now) { threshold - 1.0 } else { threshold };
            let kind = if margin >= needed {
                let peer = |edge: &Accused| {
                    let identity = Names(graph).edge(snapshot, edge.row);
                    if identity.client == host { identity.server } else { identity.client }
                };
                let mut told: Vec<Behaviour> = Vec::new();
                edges.retain(|edge| {
                    // Ordinary large copies look most like theft, so that takes more to be added in another edge's wake.
                    let enough = if Family::of(edge.behaviour) == Family::Theft { 0.9 } else { 0.6 };
                    let convincing = edge.row == strongest && margin >= threshold
                        || edge.probability > enough
                        || edge.raised_by == RaisedBy::TunedModel;
                    let room = told.iter().filter(|&&behaviour| behaviour == edge.behaviour).count() < MAX_EVIDENCE;
                    let keep = room && convincing && self.reports.is_news(host, edge.behaviour, peer(edge), now);
                    told.extend(keep.then_some(edge.behaviour));
                    keep
                });
                FindingKind::Compromise
            } else {
                let worth_a_look = |edge: &&Accused| {
                    let features = snapshot.edge_row(edge.row);
                    edge.margin >= threshold - REVIEW_MARGIN && self.reports.has_room_for(features, now)
                        || self.is_strange(graph, features)
                };
                edges = edges.iter().find(worth_a_look).copied().into_iter().collect();
                edges.iter().for_each(|edge| self.reports.queue(snapshot.edge_row(edge.row), now));
                FindingKind::Review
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
                score: operating.calibration.probability(edges[0].margin),
                edges: spoor_findings::FeatureRows::new(
                    EdgeFeature::NAMES,
                    edges.iter().map(|edge| snapshot.edge_row(edge.row)),
                ),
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
        operating: &Operating,
        threshold: f32,
    ) -> Vec<Accused> {
        let shift = self.drift.shift(operating.usual_peak);
        let judge = |(edge, (on_its_account, own, behaviour)): (usize, (f32, f32, Behaviour))| {
            let features = snapshot.edge_row(edge);
            let dismissal = self.head.dismissal(features);
            let accused = Accused {
                row: edge,
                margin: operating.margin(on_its_account - shift - dismissal, behaviour),
                behaviour,
                probability: sigmoid(own - dismissal),
                attention: scored.attention[edge],
                raised_by: RaisedBy::Model,
            };
            // An intruder's hop looks like an administrator's, and only its path tells them apart. So a likeness may
            // tip one that the model nearly accused, and no other.
            let is_hop = features[EdgeFeature::IsHop as usize] > 0.5;
            let least = if is_hop { threshold - REVIEW_MARGIN } else { f32::MIN };
            if (least..threshold).contains(&accused.margin) && dismissal < 1.0 && self.head.recognises(features) {
                return Accused { margin: threshold, raised_by: RaisedBy::TunedModel, ..accused };
            }
            accused
        };
        let mut edges: Vec<Accused> = snapshot.span(row).zip(snapshot.blame(row, scored)).map(judge).collect();
        edges.sort_by(|a, b| b.margin.total_cmp(&a.margin));
        edges
    }

    /// Whether the edge goes far beyond anything in this tenant, and the review queue would take it.
    pub(super) fn is_strange(&self, graph: &Graph, edge: &[f32]) -> bool {
        self.extremes.are_exceeded_by(edge) && self.reports.has_room_for(edge, graph.clock.now)
    }
}
