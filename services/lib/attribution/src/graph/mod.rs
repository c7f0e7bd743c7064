//! The heterogeneous graph of known samples, and how a new sample attaches to it.

mod export;
pub(crate) mod features;
mod neighbourhood;
pub(crate) mod tlsh;

use std::{collections::BTreeMap, ops::Range};

use features::{Kind, Node, Relation, nodes_of};
use foldhash::HashMap;
pub(crate) use neighbourhood::{CANDIDATE_FEATURES, EDGE_FEATURES, Neighbourhood, View};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use spoor_files::heading_key;
use spoor_types::malware::Platforms;
use tlsh::Tlsh;

use crate::Report;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Group {
    pub name: String,
    /// Its samples, which follow those of the group before it.
    pub samples: usize,
    /// These three come from the catalogue.
    pub aliases: Vec<String>,
    pub software: Vec<String>,
    pub platforms: Platforms,
}

/// All that is stored of a graph. The rest is derived.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Known {
    pub groups: Vec<Group>,
    /// Group by group, and then the benign ones.
    pub samples: Vec<Report>,
    /// The platforms of each family in the catalogue, under each of its names.
    pub families: BTreeMap<String, Platforms>,
}

pub(crate) struct Graph {
    pub known: Known,
    /// Each group's run of samples.
    pub members: Vec<Range<usize>>,
    /// Each node's run of `links`.
    nodes: HashMap<u64, Range<u32>>,
    /// A sample, and the weight of its link to the node.
    links: Vec<(u32, f32)>,
    /// Each sample's length within each relation.
    lengths: Vec<[f32; Relation::SHARED]>,
    digests: Vec<Option<Tlsh>>,
    /// The groups that a family's name points to.
    users: HashMap<String, Vec<usize>>,
    /// From the catalogue and the samples together.
    pub family_platforms: HashMap<String, Platforms>,
    /// Each known sample, by its SHA-256.
    pub places: HashMap<String, usize>,
    pub group_platforms: Vec<Platforms>,
}

/// A sample's links, as a vector of length one.
pub(crate) struct Links {
    /// Only to nodes that the graph has.
    pub nodes: Vec<(Kind, Range<u32>, f32)>,
    lengths: [f32; Relation::SHARED],
    /// The length before scaling, which says how much the report holds.
    substance: f32,
}

/// How a sample meets every known one. No group's edge is read to make it.
#[derive(Clone)]
pub(crate) struct Overlap {
    /// For each shared relation, a row with its part of the cosine to each known sample.
    pub by_relation: Vec<f32>,
    lengths: [f32; Relation::SHARED],
    substance: f32,
    /// Known samples, and their closeness by TLSH from 0 to 1.
    duplicates: Vec<(usize, f32)>,
}

impl Graph {
    pub fn new(known: Known) -> Self {
        let nodes_by_sample: Vec<Vec<Node>> = known.samples.par_iter().map(nodes_of).collect();
        let mut nodes: HashMap<u64, Range<u32>> = HashMap::default();
        nodes_by_sample.iter().flatten().for_each(|(_, node)| nodes.entry(*node).or_default().end += 1);
        let mut total = 0;
        for run in nodes.values_mut() {
            *run = total..total + run.end;
            total = run.end;
        }
        let mut first = 0;
        let members: Vec<Range<usize>> = (known.groups.iter())
            .map(|group| {
                first += group.samples;
                first - group.samples..first
            })
            .collect();
        let mut graph = Self {
            digests: known.samples.iter().map(|sample| Tlsh::parse(sample.tlsh.as_ref()?)).collect(),
            users: users(&known.groups),
            family_platforms: family_platforms(&known),
            places: known.samples.iter().map(|sample| sample.sha256.clone()).zip(0..).collect(),
            group_platforms: (known.groups.iter().zip(&members))
                .map(|(group, members)| {
                    let own = known.samples[members.clone()].iter().flat_map(|sample| &sample.platforms);
                    own.chain(&group.platforms).copied().collect()
                })
                .collect(),
            links: vec![(0, 0.0); total as usize],
            lengths: Vec::new(),
            known,
            members,
            nodes,
        };
        // How many of each run's links are written, by the run's start.
        let mut written = vec![0_u32; total as usize];
        let weighed: Vec<Links> = nodes_by_sample.par_iter().map(|nodes| graph.weigh(nodes)).collect();
        for (links, sample) in weighed.into_iter().zip(0..) {
            for (_, run, weight) in links.nodes {
                let written = &mut written[run.start as usize];
                graph.links[(run.start + *written) as usize] = (sample, weight);
                *written += 1;
            }
            graph.lengths.push(links.lengths);
        }
        graph
    }

    pub fn size(&self) -> usize {
        self.known.samples.len()
    }

    /// `None` for a benign sample.
    pub fn group_of(&self, sample: usize) -> Option<usize> {
        Some(self.members.partition_point(|members| members.end <= sample)).filter(|&group| group < self.members.len())
    }

    pub fn links_of(&self, report: &Report) -> Links {
        self.weigh(&nodes_of(report))
    }

    /// The inverse document frequency of a node that this many samples have.
    fn rarity(&self, samples: usize) -> f32 {
        ((1 + self.size()) as f32 / (1 + samples.max(1)) as f32).ln() + 1.0
    }

    /// Rare nodes weigh more. One that the graph lacks still counts towards the length, so that a sample which is
    /// mostly new is not taken for a twin of whatever shares the rest.
    fn weigh(&self, nodes: &[Node]) -> Links {
        let kinds = || nodes.chunk_by(|a, b| a.0 == b.0);
        let total: f32 = kinds().map(|nodes| nodes[0].0.role().1).sum();
        let mut links = Links { nodes: Vec::with_capacity(nodes.len()), lengths: [0.0; _], substance: total.sqrt() };
        for nodes in kinds() {
            let (kind, first, mut squares) = (nodes[0].0, links.nodes.len(), 0.0);
            for (_, node) in nodes {
                let run = self.nodes.get(node);
                let weight = self.rarity(run.map_or(0, ExactSizeIterator::len));
                squares += weight * weight;
                links.nodes.extend(run.map(|run| (kind, run.clone(), weight)));
            }
            let (relation, share) = kind.role();
            let scale = (share / total / squares).sqrt();
            links.nodes[first..].iter_mut().for_each(|link| link.2 *= scale);
            links.lengths[relation as usize] += share / total;
        }
        links.lengths = links.lengths.map(f32::sqrt);
        links
    }

    pub fn overlap(&self, report: &Report) -> Overlap {
        let Links { nodes, lengths, substance } = self.links_of(report);
        let mut by_relation = vec![0.0; Relation::SHARED * self.size()];
        for (kind, run, weight) in nodes {
            let row = &mut by_relation[kind.role().0 as usize * self.size()..][..self.size()];
            for &(sample, theirs) in &self.links[run.start as usize..run.end as usize] {
                row[sample as usize] += weight * theirs;
            }
        }
        let closeness = |(sample, distance)| (sample, 1.0 - distance as f32 / tlsh::RELATED as f32);
        let duplicates = self.near_duplicates(report, tlsh::RELATED).map(closeness).collect();
        Overlap { by_relation, lengths, substance, duplicates }
    }

    /// Known samples within a TLSH distance, with that distance.
    pub fn near_duplicates(&self, report: &Report, limit: u32) -> impl Iterator<Item = (usize, u32)> {
        let own = report.tlsh.as_deref().and_then(Tlsh::parse);
        let distance =
            move |(sample, digest): (usize, &Option<Tlsh>)| Some((sample, own?.distance(digest.as_ref()?, limit)?));
        self.digests.iter().enumerate().filter_map(distance)
    }
}

impl Overlap {
    /// The cosine to each known sample.
    pub fn similarities(&self) -> Vec<f32> {
        let mut totals = vec![0.0; self.by_relation.len() / Relation::SHARED];
        for row in self.by_relation.chunks_exact(totals.len()) {
            totals.iter_mut().zip(row).for_each(|(total, part)| *total += part);
        }
        totals
    }

    /// That of a sample which lies `share` of the way from this one to `other`. Overlap is linear in the links.
    #[cfg(feature = "fit")]
    pub fn towards(mut self, other: &Self, share: f32) -> Self {
        let own = self.by_relation.iter_mut().chain(&mut self.lengths).chain([&mut self.substance]);
        let theirs = other.by_relation.iter().chain(&other.lengths).chain([&other.substance]);
        own.zip(theirs).for_each(|(own, theirs)| *own += share * (theirs - *own));
        self
    }
}

fn users(groups: &[Group]) -> HashMap<String, Vec<usize>> {
    let mut users: HashMap<String, Vec<usize>> = HashMap::default();
    for (index, group) in groups.iter().enumerate() {
        for name in [&group.name].into_iter().chain(&group.aliases).chain(&group.software) {
            let key = heading_key(name);
            let users = users.entry(key.strip_suffix("group").unwrap_or(&key).to_owned()).or_default();
            if users.last() != Some(&index) {
                users.push(index);
            }
        }
    }
    users
}

fn family_platforms(known: &Known) -> HashMap<String, Platforms> {
    let mut families: HashMap<String, Platforms> = known.families.clone().into_iter().collect();
    for sample in &known.samples {
        if let Some(family) = sample.family() {
            families.entry(heading_key(family)).or_default().extend(&sample.platforms);
        }
    }
    families
}
