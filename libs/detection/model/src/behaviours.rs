//! Reads the model's answer for one edge.

use spoor_findings::{Behaviour, Stage};

use crate::features::{CLASSES, EdgeFeature as F};

/// Behaviours that share an alert threshold. Each family has its own, so that help desks, which look like lateral
/// movement, do not use up the false alerts that beacons could have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Control,
    Movement,
    Theft,
    Noise,
}

impl Family {
    pub const COUNT: usize = 4;

    pub fn of(behaviour: Behaviour) -> Self {
        match behaviour.stages()[0] {
            Stage::InitialAccess | Stage::CommandAndControl => Self::Control,
            Stage::LateralMovement => Self::Movement,
            Stage::Collection | Stage::Exfiltration => Self::Theft,
            // Discovery, credential access and impact. Only outside signals show the other stages.
            _ => Self::Noise,
        }
    }
}

/// For each of one host's edges: the host's log-odds on its account, its own log-odds, and its behaviour.
///
/// The host's log-odds belong to its strongest edge. Without that edge, the next would earn that much less.
pub fn blame(host: f32, logits: &[f32], edges: &[f32]) -> impl Iterator<Item = (f32, f32, Behaviour)> {
    let strongest = logits.chunks_exact(CLASSES).map(raw_log_odds).fold(f32::MIN, f32::max);
    logits.chunks_exact(CLASSES).zip(edges.chunks_exact(F::COUNT)).map(move |(logits, edge)| {
        let (own, behaviour) = read_behaviours(logits, edge);
        (host - (strongest - own), own, behaviour)
    })
}

/// Whether the behaviour can occur on such an edge at all. The head ranks all of them, and an analyst must never be
/// told of a DNS tunnel on a web port.
fn fits(behaviour: Behaviour, edge: &[f32]) -> bool {
    let is = |feature: F| edge[feature as usize] > 0.5;
    let leaves = is(F::ToOutside) || is(F::ToInside) && is(F::OtherWeb);
    match behaviour {
        Behaviour::DnsTunnel => is(F::Dns),
        Behaviour::TicketAbuse => is(F::Kerberos),
        Behaviour::LateralMovement => {
            is(F::IsHop) && [F::Smb, F::RemoteDesktop, F::WinRm, F::Rpc, F::Shell, F::Dynamic].into_iter().any(is)
        }
        Behaviour::Scan | Behaviour::PasswordGuessing => !is(F::FromInside),
        Behaviour::Staging => is(F::ToInside),
        Behaviour::PeerToPeer | Behaviour::OutboundAbuse => is(F::ToOutside),
        // These may also leave through the tenant's proxy.
        Behaviour::Beacon
        | Behaviour::LongLivedChannel
        | Behaviour::ServerCallback
        | Behaviour::BulkExfiltration
        | Behaviour::SlowExfiltration => leaves,
    }
}

/// A behaviour that fits the edge, for a learner that does not tell them apart.
pub fn first_fitting(edge: &[f32]) -> Behaviour {
    [Behaviour::LateralMovement, Behaviour::Beacon]
        .into_iter()
        .find(|&behaviour| fits(behaviour, edge))
        .unwrap_or(Behaviour::Scan)
}

/// The log-odds that an edge is hostile, and its likeliest behaviour, from its row of logits and its features.
pub fn read_behaviours(logits: &[f32], edge: &[f32]) -> (f32, Behaviour) {
    let logit = |behaviour: Behaviour| logits[1 + behaviour as usize] - if fits(behaviour, edge) { 0.0 } else { 30.0 };
    let best = Behaviour::ALL
        .into_iter()
        .reduce(|best, next| if logit(next) > logit(best) { next } else { best })
        .unwrap_or(Behaviour::Beacon);
    (log_sum_exp(&Behaviour::ALL.map(logit)) - logits[0], best)
}

/// The log-odds that the network gave an edge, whether or not its behaviour fits.
pub fn raw_log_odds(logits: &[f32]) -> f32 {
    log_sum_exp(&logits[1..=Behaviour::ALL.len()]) - logits[0]
}

fn log_sum_exp(logits: &[f32]) -> f32 {
    let best = logits.iter().copied().fold(f32::MIN, f32::max);
    best + logits.iter().map(|logit| (logit - best).exp()).sum::<f32>().ln()
}
