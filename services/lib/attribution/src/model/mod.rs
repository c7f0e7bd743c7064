//! A trained model, and what it says of a report.

mod file;
pub(crate) mod judge;
pub(crate) mod network;
pub(crate) mod risk;

use std::io::{self, Write};

pub use file::{FILE_NAME, ModelError};
use judge::Judge;
use risk::{Factors, Risk};
use serde::{Deserialize, Serialize};
use spoor_files::heading_key;
use spoor_types::malware::{Attribution, Candidate, KnownSample, Priority, Trace};

use crate::{
    Report,
    graph::{Graph, Neighbourhood, View},
};

pub struct Model {
    pub(crate) graph: Graph,
    /// For each known sample a row, with the weight of its edge to each group.
    pub(crate) weights: Vec<f32>,
    pub(crate) judge: Judge,
    pub(crate) card: Card,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Card {
    /// Under this, it names no group.
    pub min_probability: f32,
    pub risk: Risk,
    /// For known samples, in rising order, the cosine to the closest one that is no near-duplicate.
    pub familiarities: Vec<f32>,
}

/// Four digits are more than a probability is good for, and they print tidily.
fn rounded(value: f32) -> f32 {
    (value * 1e4).floor() / 1e4
}

impl Model {
    /// A file's priority is low while its risk is under `risk_threshold`.
    pub fn attribute(&self, report: &Report, risk_threshold: f32) -> Attribution {
        let (mut attribution, mut factors) = self.judge_sample(report, &self.neighbourhood(report));
        // What the user has said of this very file outranks the engines, which often miss a targeted implant.
        if let Some(&sample) = self.graph.places.get(&report.sha256) {
            factors[risk::DETECTION] = f32::from(self.graph.group_of(sample).is_some());
        }
        attribution.risk = rounded(self.card.risk.of(&factors));
        attribution.priority = match attribution.reach().len() {
            _ if attribution.risk < risk_threshold => Priority::Low,
            0 | 1 => Priority::High,
            _ => Priority::Urgent,
        };
        attribution
    }

    pub(crate) fn neighbourhood(&self, report: &Report) -> Neighbourhood {
        self.graph.neighbourhood(report, &self.graph.overlap(report), View { weights: &self.weights, hidden: &[] })
    }

    /// The share of known samples that are closer to another known one than this is.
    fn anomaly(&self, neighbourhood: &Neighbourhood) -> f32 {
        let known = &self.card.familiarities;
        let closer = known.len() - known.partition_point(|&familiarity| familiarity <= neighbourhood.familiarity);
        closer as f32 / known.len().max(1) as f32
    }

    /// Groups with their probabilities, best first.
    ///
    /// The only strangers that calibration has met are the known groups, hidden in turn. The next group is odder than all
    /// `n` of them once in `n + 1` times, so up to that share of the belief in an unfamiliar sample is unfounded.
    pub(crate) fn rank(&self, judge: &Judge, neighbourhood: &Neighbourhood) -> Vec<(usize, f32)> {
        let founded = 1.0 - self.anomaly(neighbourhood).powi(2) / (self.group_count() + 1) as f32;
        judge.rank(neighbourhood).into_iter().map(|(group, probability)| (group, founded * probability)).collect()
    }

    /// Everything but the risk and the priority, and the factors of those.
    pub(crate) fn judge_sample(&self, report: &Report, neighbourhood: &Neighbourhood) -> (Attribution, Factors) {
        let ranked = self.rank(&self.judge, neighbourhood);
        let named = ranked.first().filter(|best| best.1 >= self.card.min_probability).map(|best| best.0);
        let family = report.family();
        let of_family = family.and_then(|family| self.graph.family_platforms.get(&heading_key(family)));
        let candidate = |&(group, probability): &(usize, f32)| Candidate {
            group: self.group_name(group).to_owned(),
            probability: rounded(probability),
        };
        let attribution = Attribution {
            sha256: report.sha256.clone(),
            candidates: ranked.iter().map(candidate).collect(),
            group: named.map(|group| self.group_name(group).to_owned()),
            risk: 0.0,
            priority: Priority::Low,
            anomaly: rounded(self.anomaly(neighbourhood)),
            platforms: report.platforms.clone(),
            family: family.cloned(),
            trace: Trace {
                family: of_family.into_iter().chain(family.map(|_| &report.platforms)).flatten().copied().collect(),
                group: named.map(|group| self.graph.group_platforms[group].clone()).unwrap_or_default(),
            },
            cves: report.cves.clone(),
            explanation: None,
        };
        let best = ranked.first().map_or(0.0, |best| best.1);
        let factors = risk::factors(report, best, attribution.reach().len(), attribution.anomaly);
        (attribution, factors)
    }

    pub(crate) fn group_name(&self, group: usize) -> &str {
        &self.graph.known.groups[group].name
    }

    pub fn group_count(&self) -> usize {
        self.graph.members.len()
    }

    /// The reports that it was trained on.
    pub fn samples(&self) -> &[Report] {
        &self.graph.known.samples
    }

    /// The most similar known samples, closest first.
    pub fn nearest(&self, report: &Report, count: usize) -> Vec<KnownSample> {
        let mut samples: Vec<_> = self.graph.overlap(report).similarities().into_iter().enumerate().collect();
        samples.sort_by(|a, b| b.1.total_cmp(&a.1));
        let known = |(sample, similarity): (usize, f32)| KnownSample {
            sha256: self.samples()[sample].sha256.clone(),
            group: self.graph.group_of(sample).map(|group| self.group_name(group).to_owned()),
            similarity: (similarity * 1e3).round() / 1e3,
        };
        samples.into_iter().filter(|sample| sample.1 > 0.0).take(count).map(known).collect()
    }

    /// One row for each typed edge.
    pub fn write_graph(&self, output: impl Write) -> io::Result<()> {
        self.graph.write_csv(output)
    }
}
