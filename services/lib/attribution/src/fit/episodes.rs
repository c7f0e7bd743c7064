//! Training examples: a known sample meets the graph as if it were new, with itself and its like hidden.

use rand::{Rng, SeedableRng, seq::IndexedRandom};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::{duplicates::clusters, ridge::Ridge};
use crate::{
    Omission, Report,
    explain::facts,
    graph::{Graph, Neighbourhood, View},
};

/// A group's samples are cut into this many stretches of time.
const ERAS: usize = 4;
/// This share of the sets of near-duplicates is kept from the network, to calibrate it.
const HELD_BACK: f64 = 0.25;
/// This share of the samples lose part of their report, as real ones do.
const MASKED: f64 = 0.15;
/// Past this, the network gains nothing from more.
const MAX_EPISODES: f64 = 12_000.0;
const SMOTE_NEIGHBOURS: usize = 5;

/// What is hidden along with the sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hidden {
    /// As for a fresh build of known malware.
    Nothing,
    NearDuplicates,
    /// As for a new campaign.
    Era,
    /// As for a sample from no known group.
    Group,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Training,
    /// Made by SMOTE, for training.
    Synthetic,
    Calibration,
}

pub(super) struct Episode {
    pub sample: usize,
    pub group: Option<usize>,
    pub hidden: Hidden,
    pub purpose: Purpose,
    pub is_masked: bool,
    pub neighbourhood: Neighbourhood,
    /// The place of its group among the candidates.
    pub answer: Option<usize>,
}

/// Samples that are hidden together.
struct Scene {
    hidden: Hidden,
    samples: Vec<usize>,
}

/// What each sample's episodes have in common.
#[derive(Clone, Copy, Default)]
struct Role {
    /// Of taking part in a scene. A hundred builds of one implant should not count a hundred times.
    chance: f64,
    is_held_back: bool,
}

pub(super) struct Episodes {
    pub all: Vec<Episode>,
    /// For each group, the factor that evens it out. Both ways of balancing use it.
    pub boosts: Vec<f32>,
}

pub(super) fn stage(graph: &Graph, ridge: &Ridge, with_smote: bool, seed: u64) -> Episodes {
    let (scenes, mut roles) = plan(graph, &mut Xoshiro256PlusPlus::seed_from_u64(seed));
    let thinning = (MAX_EPISODES / 3.0 / roles.iter().map(|role| role.chance).sum::<f64>()).min(1.0);
    roles.iter_mut().for_each(|role| role.chance *= thinning);
    // The root of the ratio: raising a group of three to the level of one of three hundred only teaches its noise.
    let sizes: Vec<f64> = graph.members.iter().map(|run| roles[run.clone()].iter().map(|r| r.chance).sum()).collect();
    let largest = sizes.iter().copied().fold(0.0, f64::max);
    let boosts: Vec<f32> = sizes.iter().map(|size| (largest / size).sqrt().min(4.0) as f32).collect();

    let theatre = Theatre { graph, ridge, roles: &roles, boosts: with_smote.then_some(&boosts) };
    let play = |(index, scene): (usize, &Scene)| theatre.play(scene, seed ^ (index as u64 + 1) << 20);
    Episodes { all: scenes.par_iter().enumerate().flat_map_iter(play).collect(), boosts }
}

fn plan(graph: &Graph, rng: &mut impl Rng) -> (Vec<Scene>, Vec<Role>) {
    let (mut scenes, mut roles) = (Vec::new(), vec![Role::default(); graph.size()]);
    let benign = graph.members.last().map_or(0, |last| last.end)..graph.size();
    // Every so many sets are held back, counting on from group to group, so that each group gives its share.
    let mut turn: f64 = rng.random();
    for members in graph.members.iter().chain([&benign]) {
        let mut sets = clusters(&graph.known.samples[members.clone()].iter().collect::<Vec<_>>());
        sets.iter_mut().flatten().for_each(|sample| *sample += members.start);
        for set in &sets {
            turn = turn.fract() + HELD_BACK;
            let role = Role { chance: (set.len() as f64).sqrt().recip(), is_held_back: turn >= 1.0 };
            set.iter().for_each(|&sample| roles[sample] = role);
            scenes.push(Scene { hidden: Hidden::NearDuplicates, samples: set.clone() });
            if set.len() > 1 {
                scenes.extend(set.choose(rng).map(|&sample| Scene { hidden: Hidden::Nothing, samples: vec![sample] }));
            }
        }
        if *members != benign {
            let eras = sets.chunks(sets.len().div_ceil(ERAS).max(1));
            scenes.extend(eras.map(|era| Scene { hidden: Hidden::Era, samples: era.concat() }));
            scenes.push(Scene { hidden: Hidden::Group, samples: members.clone().collect() });
        }
    }
    (scenes, roles)
}

struct Theatre<'a> {
    graph: &'a Graph,
    ridge: &'a Ridge,
    roles: &'a [Role],
    /// Only if SMOTE is wanted.
    boosts: Option<&'a Vec<f32>>,
}

impl Theatre<'_> {
    fn play(&self, scene: &Scene, seed: u64) -> Vec<Episode> {
        let Self { graph, roles, .. } = *self;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        // SMOTE has its own, so that asking for it changes no real episode.
        let mut smote_rng = Xoshiro256PlusPlus::seed_from_u64(!seed);
        let (weights, mut hidden) = (self.ridge.without(&scene.samples), vec![false; graph.size()]);
        scene.samples.iter().for_each(|&sample| hidden[sample] = true);
        let view = View { weights: &weights, hidden: &hidden };

        let mut episodes = Vec::new();
        for &sample in &scene.samples {
            let (role, group, whole) = (roles[sample], graph.group_of(sample), &graph.known.samples[sample]);
            if scene.hidden != Hidden::Nothing && !rng.random_bool(role.chance) {
                continue;
            }
            let masked = (!role.is_held_back && rng.random_bool(MASKED)).then(|| mask(whole, &mut rng));
            let report = masked.as_ref().unwrap_or(whole);
            let mut add = |overlap: &_, purpose| {
                let neighbourhood = graph.neighbourhood(report, overlap, view);
                let answer = neighbourhood.candidates.iter().position(|candidate| Some(candidate.group) == group);
                let (hidden, is_masked) = (scene.hidden, masked.is_some());
                episodes.push(Episode { sample, group, hidden, purpose, is_masked, neighbourhood, answer });
            };
            let overlap = graph.overlap(report);
            add(&overlap, if role.is_held_back { Purpose::Calibration } else { Purpose::Training });

            let Some((boosts, group)) = self.boosts.zip(group).filter(|_| !role.is_held_back) else { continue };
            // Both parents must be hidden, and neither may be one that calibrates.
            let mut partners = scene.samples.clone();
            partners.retain(|&other| !roles[other].is_held_back && (other != sample || scene.samples.len() == 1));
            let similarities = overlap.similarities();
            partners.sort_by(|&a, &b| similarities[b].total_cmp(&similarities[a]));
            partners.truncate(SMOTE_NEIGHBOURS);
            for _ in 0..(boosts[group] - 1.0 + smote_rng.random::<f32>()) as usize {
                let partner = &graph.known.samples[*partners.choose(&mut smote_rng).unwrap_or(&sample)];
                add(&overlap.clone().towards(&graph.overlap(partner), smote_rng.random()), Purpose::Synthetic);
            }
        }
        episodes
    }
}

fn mask(report: &Report, rng: &mut impl Rng) -> Report {
    let mut masked = report.clone();
    match rng.random_range(0..4) {
        0 => Omission::Names.apply(&mut masked),
        1 => Omission::Dates.apply(&mut masked),
        _ => {
            let share: f64 = rng.random();
            facts::of(report).iter().filter(|_| rng.random_bool(share)).for_each(|fact| (fact.remove)(&mut masked));
        }
    }
    masked
}
