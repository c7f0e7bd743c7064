//! Leaves detail out of an alert until it is small enough to send. Its victims and totals always stay.

use std::cmp::Reverse;

use foldhash::HashSet;
use serde::Serialize;
use spoor_alerts::Alert;
use spoor_findings::Evidence;

use crate::policy::MAX_ALERT_BYTES;

/// Of an asset's name or owner, in an alert that is too large.
const MAX_LABEL_BYTES: usize = 100;

pub(crate) fn to_size(alert: &mut Alert) {
    if size(alert) <= MAX_ALERT_BYTES {
        return;
    }
    alert.abridged = true;
    let mut explained = HashSet::default();
    for evidence in &mut alert.evidence {
        if !explained.insert(evidence.behaviour) {
            drop_explanation(evidence);
        }
    }
    for asset in &mut alert.assets {
        for label in [&mut asset.name, &mut asset.owner] {
            label.truncate(label.floor_char_boundary(MAX_LABEL_BYTES));
        }
    }
    while size(alert) > MAX_ALERT_BYTES && shorten_largest_list(alert) {}
}

pub(crate) fn drop_explanation(evidence: &mut Evidence) {
    evidence.reasons.clear();
    evidence.flows.clear();
}

/// Keeps this many, in their order: the first of each behaviour, and then those that moved the most data.
pub(crate) fn keep_most_telling(evidence: &mut Vec<Evidence>, count: usize) {
    let mut behaviours = HashSet::default();
    let mut ranked = Vec::new();
    for (place, piece) in std::mem::take(evidence).into_iter().enumerate() {
        let is_first = behaviours.insert(piece.behaviour);
        let sent = piece.traffic.and_then(|traffic| traffic.client_bytes);
        ranked.push((Reverse((is_first, sent)), place, piece));
    }
    ranked.sort_by_key(|(rank, ..)| *rank);
    ranked.truncate(count);
    ranked.sort_by_key(|(_, place, _)| *place);
    evidence.extend(ranked.into_iter().map(|(.., piece)| piece));
}

/// Takes a quarter off it. Returns false if all are empty.
fn shorten_largest_list(alert: &mut Alert) -> bool {
    let three_quarters = |length: usize| length * 3 / 4;
    let evidence = size(&alert.evidence);
    let signals = size(&alert.signals);
    let malware = size(&alert.malware);
    let users = size(&alert.users);
    let actors = size(&alert.actors);
    let largest = evidence.max(signals).max(malware).max(users).max(actors);
    if largest == "[]".len() {
        return false;
    }
    if largest == evidence {
        let count = three_quarters(alert.evidence.len());
        keep_most_telling(&mut alert.evidence, count);
    } else if largest == signals {
        alert.signals.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        alert.signals.truncate(three_quarters(alert.signals.len()));
        alert.signals.sort_by_key(|signal| signal.time);
    } else if largest == malware {
        alert.malware.truncate(three_quarters(alert.malware.len()));
    } else if largest == users {
        alert.users.truncate(three_quarters(alert.users.len()));
    } else {
        alert.actors.truncate(three_quarters(alert.actors.len()));
    }
    true
}

fn size(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}
