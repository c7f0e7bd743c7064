//! The part of the graph that the network reads for one sample: a few candidate groups, and its paths to each.

use std::ops::Range;

use spoor_files::heading_key;
use spoor_kernels::cpu::{Operand, accumulate_product};

use super::{Graph, Overlap, features::Relation};
use crate::Report;

const CANDIDATES: usize = 6;
/// Of a candidate's samples, the closest in each relation.
const NEIGHBOURS: usize = 2;
/// What a name in the catalogue adds to a group's claim to be a candidate.
const CATALOGUE_CLAIM: f32 = 0.15;

pub(crate) const CANDIDATE_FEATURES: usize = 9;
pub(crate) const EDGE_FEATURES: usize = 6;

/// The edges between known samples and groups. Training hides some samples, so that others meet the graph as new.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    /// For each known sample a row, with the weight of its edge to each group.
    pub weights: &'a [f32],
    /// Empty if none is.
    pub hidden: &'a [bool],
}

#[derive(Default)]
pub(crate) struct Neighbourhood {
    /// The strongest claim first.
    pub candidates: Vec<Candidate>,
    /// Candidate by candidate.
    pub bundles: Vec<Bundle>,
    /// Bundle by bundle. The first feature is the strength of the path.
    pub edges: Vec<[f32; EDGE_FEATURES]>,
    /// The cosine to the closest known sample.
    pub familiarity: f32,
}

pub(crate) struct Candidate {
    pub group: usize,
    /// The weighted sum over all paths to it.
    #[cfg_attr(not(feature = "fit"), expect(dead_code, reason = "only evaluation reads it"))]
    pub score: f32,
    pub features: [f32; CANDIDATE_FEATURES],
    pub bundles: u32,
}

/// The paths to one candidate in one relation. It is never empty.
pub(crate) struct Bundle {
    pub relation: usize,
    /// The weighted sum over all the nodes of this relation that the sample shares with anything.
    pub support: f32,
    /// The strongest path to any other candidate in this relation.
    pub rival: f32,
    pub edges: u32,
}

impl View<'_> {
    fn shows(&self, sample: usize) -> bool {
        self.hidden.get(sample) != Some(&true)
    }
}

/// The strongest few with any strength, in order.
fn strongest(paths: impl Iterator<Item = (usize, f32)>) -> impl Iterator<Item = (usize, f32)> {
    let mut best = [(0, 0.0); NEIGHBOURS];
    for path in paths {
        if path.1 > best[NEIGHBOURS - 1].1 {
            let place = best.partition_point(|other| other.1 >= path.1);
            best[place..].rotate_right(1);
            best[place] = path;
        }
    }
    best.into_iter().filter(|path| path.1 > 0.0)
}

/// The largest of the values other than one.
fn best_other(values: impl Iterator<Item = f32>, own: usize) -> f32 {
    values.enumerate().filter(|(index, _)| *index != own).fold(0.0, |best, (_, value)| value.max(best))
}

impl Graph {
    pub(crate) fn neighbourhood(&self, report: &Report, overlap: &Overlap, view: View) -> Neighbourhood {
        let (size, groups) = (self.size(), self.members.len());
        let mut support = vec![0.0; Relation::SHARED * groups];
        accumulate_product(
            &mut support,
            Operand { values: &overlap.by_relation, columns: size, transposed: false },
            Operand { values: view.weights, columns: groups, transposed: false },
        );
        let scores: Vec<f32> = (0..groups).map(|group| support.iter().skip(group).step_by(groups).sum()).collect();
        let similarities = overlap.similarities();
        let visible = |samples: Range<usize>| samples.filter(move |&sample| view.shows(sample));
        let closest = |samples| visible(samples).map(|sample| similarities[sample]).fold(0.0, f32::max);
        let closest_by_group: Vec<f32> = self.members.iter().cloned().map(closest).collect();
        let sizes: Vec<usize> = self.members.iter().map(|members| visible(members.clone()).count()).collect();
        let named = self.named_groups(report);

        let mut chosen: Vec<usize> = (0..groups).filter(|&group| sizes[group] > 0).collect();
        let claim = |group: usize| scores[group] + CATALOGUE_CLAIM * named[group];
        chosen.sort_by(|&a, &b| claim(b).total_cmp(&claim(a)).then(sizes[b].cmp(&sizes[a])));
        chosen.truncate(CANDIDATES);

        let mut all = Neighbourhood { familiarity: closest(0..size), ..Neighbourhood::default() };
        for (rank, &group) in chosen.iter().enumerate() {
            let (members, first_bundle) = (&self.members[group], all.bundles.len());
            let shares_platform = |sample: usize| !self.known.samples[sample].platforms.is_disjoint(&report.platforms);
            let edge = |(sample, strength): (usize, f32)| {
                let seen = report.first_seen.zip(self.known.samples[sample].first_seen);
                let years = seen.map_or(f32::INFINITY, |(a, b)| a.abs_diff(b) as f32 / 31_557_600.0);
                let (weight, platform) = (view.weights[sample * groups + group], f32::from(shares_platform(sample)));
                [
                    strength,
                    similarities[sample],
                    weight.clamp(-2.0, 2.0) / 2.0,
                    (-years / 2.0).exp(),
                    (-years * 8.0).exp(),
                    platform,
                ]
            };
            for (relation, row) in overlap.by_relation.chunks_exact(size).enumerate() {
                let own = overlap.lengths[relation];
                let cosine = |sample: usize| (sample, row[sample] / (own * self.lengths[sample][relation]).max(1e-6));
                if own > 0.0 {
                    let paths = strongest(visible(members.clone()).map(cosine));
                    all.add_bundle(relation, support[relation * groups + group], paths.map(edge));
                }
            }
            let duplicates =
                overlap.duplicates.iter().filter(|(sample, _)| members.contains(sample) && view.shows(*sample));
            all.add_bundle(Relation::NearDuplicate as usize, 0.0, strongest(duplicates.copied()).map(edge));
            let on_platform = visible(members.clone()).filter(|&sample| shares_platform(sample)).count();
            let listed = !self.known.groups[group].platforms.is_disjoint(&report.platforms);
            let targets =
                [on_platform as f32 / sizes[group] as f32, 0.0, 0.0, 0.0, 0.0, f32::from(listed || on_platform > 0)];
            all.add_bundle(Relation::Platform as usize, 0.0, [targets].into_iter());
            let uses = (named[group] > 0.0).then_some([named[group], 0.0, 0.0, 0.0, 0.0, 0.0]);
            all.add_bundle(Relation::Catalogue as usize, 0.0, uses.into_iter());

            let (score, rival) = (scores[group], best_other(scores.iter().copied(), group));
            let features = [
                4.0 * score,
                4.0 * (score - rival),
                (score.max(0.0) + 0.02).ln() / 2.0 + 1.0,
                1.0 / (1 + rank) as f32,
                2.0 * closest_by_group[group],
                2.0 * best_other(closest_by_group.iter().copied(), group),
                named[group],
                overlap.substance / 3.0 - 1.5,
                f32::from(!report.families.is_empty()),
            ];
            all.candidates.push(Candidate {
                group,
                score,
                features,
                bundles: (all.bundles.len() - first_bundle) as u32,
            });
        }
        all.compare_bundles();
        all
    }

    /// For each group, how far the sample's names point at it and no other.
    fn named_groups(&self, report: &Report) -> Vec<f32> {
        let mut named = vec![0.0_f32; self.members.len()];
        for users in report.families.iter().filter_map(|family| self.users.get(&heading_key(family))) {
            users.iter().for_each(|&group| named[group] = named[group].max(1.0 / users.len() as f32));
        }
        named
    }
}

impl Neighbourhood {
    fn add_bundle(&mut self, relation: usize, support: f32, edges: impl Iterator<Item = [f32; EDGE_FEATURES]>) {
        let first = self.edges.len();
        self.edges.extend(edges);
        let edges = (self.edges.len() - first) as u32;
        self.bundles.extend((edges > 0).then_some(Bundle { relation, support, rival: 0.0, edges }));
    }

    fn compare_bundles(&mut self) {
        let mut first_edge = 0;
        let mut leaders = [[0.0_f32; 2]; Relation::COUNT];
        for bundle in &mut self.bundles {
            let (own, [best, second]) = (self.edges[first_edge][0], leaders[bundle.relation]);
            leaders[bundle.relation] = [best.max(own), second.max(best.min(own))];
            bundle.rival = own;
            first_edge += bundle.edges as usize;
        }
        for bundle in &mut self.bundles {
            let [best, second] = leaders[bundle.relation];
            bundle.rival = if bundle.rival == best { second } else { best };
        }
    }
}
