//! First contacts on administrative ports, how surprising each is in this tenant, and the paths that they form.
//!
//! Surprise is a log likelihood ratio: an intruder who picks one known host a day at random, against the rate at which
//! this tenant's hosts of the same kinds really meet. It needs no labels, and means the same in any network.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{
    NodeId,
    meter::{Fade, Lesson},
    node::{Node, Subnet},
};
use crate::clock::{Clock, DAY, HOUR, Millis, STEP, STEPS_PER_DAY};

/// How long a hop stays in view, and a path open.
pub(crate) const HOP_MEMORY: Millis = 2 * DAY;
/// Surprise up to this is everyday noise. Only what is above it joins and weighs on a path.
const ORDINARY: f32 = 2.0;
const MAX_PATH_MEMBERS: usize = 48;
const RATE_MEMORY_DAYS: f32 = 21.0;
const SOURCE_KINDS: usize = 4;
const TARGET_KINDS: usize = 9;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Hop {
    pub at: Millis,
    pub surprise: f32,
    /// How far the source's own habit of such contacts explains the surprise.
    pub habit: f32,
    pub new_subnets: bool,
    /// The surprise of the hop by which the source was itself reached.
    pub source_reached: f32,
    pub path: Option<u32>,
}

/// Surprising hops in which each starts from a host that is already on the path.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Path {
    pub weight: f32,
    pub hops: u32,
    pub depth: u32,
    pub sources: u32,
    pub members: Vec<NodeId>,
    last_hop: Millis,
}

/// A host's part in hops.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Trail {
    path: Option<(u32, Millis)>,
    pub depth: u32,
    has_left: bool,
    reached: f32,
    /// Hops to hosts that few others administer: today, on earlier days, and the number of those days.
    today: f32,
    earlier: f32,
    earlier_days: f32,
}

impl Trail {
    pub fn close_day(&mut self, lesson: Lesson) {
        let keep = 1.0 - RATE_MEMORY_DAYS.recip();
        if lesson != Lesson::Nothing {
            self.earlier = self.earlier * keep + self.today;
            self.earlier_days = self.earlier_days * keep + f32::from(self.today > 0.0);
        }
        self.today = 0.0;
    }

    pub fn path(&self, now: Millis) -> Option<u32> {
        self.path.filter(|&(_, since)| now - since < HOP_MEMORY).map(|(id, _)| id)
    }

    pub fn reached(&self, now: Millis) -> f32 {
        self.path(now).map_or(0.0, |_| self.reached)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Hops {
    pub recent: HashMap<(NodeId, NodeId), Hop>,
    pub paths: HashMap<u32, Path>,
    next_path: u32,
    subnet_pairs: HashMap<(Subnet, Subnet), Millis>,
    /// By source kind, target kind, and whether their subnets had met.
    counts: [[[f32; 2]; TARGET_KINDS]; SOURCE_KINDS],
    /// The same as the open step began.
    settled_counts: [[[f32; 2]; TARGET_KINDS]; SOURCE_KINDS],
    /// How many hops of these kinds the intruder would have made by now, had every host been one.
    exposure: [[f32; TARGET_KINDS]; SOURCE_KINDS],
    counted_steps: u32,
}

fn source_kind(node: &Node, now: Millis) -> usize {
    match node.profile.as_deref() {
        Some(profile) if profile.client_hours > 0 && now - node.born >= HOUR => {
            match (node.clients, profile.client_hours) {
                (6.., _) => 1,
                (_, ..4) => 2,
                _ => 3,
            }
        }
        _ => 0,
    }
}

fn target_kind(node: &Node, now: Millis) -> usize {
    let Some(profile) = node.profile.as_deref().filter(|profile| profile.alive && now - node.born >= HOUR) else {
        return 0;
    };
    let administered = match node.admin_clients {
        0 => 0,
        1..3 => 1,
        3..6 => 2,
        _ => 3,
    };
    1 + administered + if profile.client_hours > 0 { 4 } else { 0 }
}

impl Hops {
    /// Adds the time since the last call to the exposure of each pair of kinds.
    pub fn census<'a>(&mut self, hosts: impl Iterator<Item = &'a Node>, clock: &Clock) {
        let days = (clock.observed_steps - self.counted_steps) as f32 / STEPS_PER_DAY as f32;
        self.counted_steps = clock.observed_steps;
        let (mut sources, mut targets) = ([0.0_f32; SOURCE_KINDS], [0.0_f32; TARGET_KINDS]);
        for host in hosts {
            sources[source_kind(host, clock.now)] += 1.0;
            targets[target_kind(host, clock.now)] += 1.0;
        }
        let known = targets.iter().sum::<f32>().max(1.0);
        // An intruder sometimes lands on a host that the sensors have not seen yet.
        (sources[0], targets[0]) = (sources[0].max(0.05 * known), targets[0].max(0.05 * known));
        let keep = (-days / RATE_MEMORY_DAYS).exp();
        for counts in [&mut self.counts, &mut self.settled_counts] {
            counts.as_flattened_mut().as_flattened_mut().iter_mut().for_each(|count| *count *= keep);
        }
        for (row, sources) in self.exposure.iter_mut().zip(sources) {
            for (exposure, targets) in row.iter_mut().zip(targets) {
                *exposure = *exposure * keep + days * sources * targets / known;
            }
        }
    }

    /// The hops of a `flooded` step say nothing of how often hosts meet.
    pub fn close_step(&mut self, flooded: bool) {
        if flooded {
            self.counts = self.settled_counts;
        }
        self.settled_counts = self.counts;
    }

    /// Judges a first contact. Call it before the contact is counted on either node.
    pub fn judge(&mut self, source: &Node, target: &Node, now: Millis) -> Hop {
        let kinds = (source_kind(source, now), target_kind(target, now));
        let new_subnets = self.subnet_pairs.insert((source.subnet(), target.subnet()), now).is_none();
        let count = &mut self.counts[kinds.0][kinds.1][usize::from(new_subnets)];
        let surprise = (0.5 * self.exposure[kinds.0][kinds.1] / (*count + 0.5)).max(0.02).ln();

        let mut hop = Hop { at: now, surprise, habit: 0.0, new_subnets, source_reached: 0.0, path: None };
        let Some(profile) = source.profile.as_deref() else { return hop };
        let trail = &profile.trail;
        if !profile.is_suspect(now) {
            // A help desk or a scanner speaks for itself, not for its kind.
            *count += if target.admin_clients < 6 { (1.0 + trail.today + trail.earlier).recip() } else { 1.0 };
        }
        // One busy day is not yet a habit.
        let own_rate =
            trail.earlier * (trail.earlier_days - 1.0).clamp(0.05, 1.0) / f32::from(profile.calendar.days.clamp(1, 21));
        hop.habit = (1.0 + own_rate * surprise.exp()).ln();
        hop.source_reached = trail.reached(now);
        hop
    }

    /// Records a judged hop, and extends or starts a path if it was surprising.
    pub fn follow(&mut self, mut hop: Hop, ids: (NodeId, NodeId), source: &mut Trail, target_is_quiet: bool) -> Hop {
        source.today += f32::from(target_is_quiet);
        let weight = hop.surprise - hop.habit - ORDINARY;
        // From a host that was itself reached along a path, less surprise is enough to follow, though it adds no weight.
        if weight > if source.path(hop.at).is_some() && source.depth > 0 { -ORDINARY } else { 0.0 } {
            let id = source.path(hop.at).unwrap_or_else(|| {
                self.next_path = self.next_path.wrapping_add(1);
                (source.depth, source.has_left, source.reached) = (0, false, 0.0);
                self.next_path
            });
            let path = self.paths.entry(id).or_insert_with(|| Path { last_hop: hop.at, ..Path::default() });
            path.weight = path.weight * Fade::over((hop.at - path.last_hop) / (2 * STEP)).day + weight.max(0.0);
            (path.hops, path.depth, path.last_hop) = (path.hops + 1, path.depth.max(source.depth + 1), hop.at);
            path.sources += u32::from(!source.has_left);
            for member in [ids.0, ids.1] {
                if !path.members.contains(&member) {
                    path.members.push(member);
                }
            }
            path.members.drain(..path.members.len().saturating_sub(MAX_PATH_MEMBERS));
            (source.path, source.has_left, hop.path) = (Some((id, hop.at)), true, Some(id));
        }
        self.recent.insert(ids, hop);
        hop
    }

    /// Puts the target of a hop on its path, unless it is already on a weightier one.
    pub fn arrive(&self, hop: &Hop, source_depth: u32, target: &mut Trail) {
        let weight = |id: Option<u32>| id.and_then(|id| self.paths.get(&id)).map_or(0.0, |path| path.weight);
        if let Some(id) = hop.path.filter(|_| weight(hop.path) > weight(target.path(hop.at))) {
            (target.path, target.depth, target.has_left) = (Some((id, hop.at)), source_depth + 1, false);
            target.reached = hop.surprise - hop.habit;
        }
    }

    pub fn forget(&mut self, now: Millis, memory: Millis) {
        self.recent.retain(|_, hop| now - hop.at < HOP_MEMORY);
        self.paths.retain(|_, path| now - path.last_hop < HOP_MEMORY);
        self.subnet_pairs.retain(|_, last| now - *last < memory);
    }
}
