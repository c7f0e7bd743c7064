//! SHAP values of the model's own output.
//!
//! The players are the pieces of a report. A coalition's worth is the probability that the whole model (graph, network
//! and calibration) gives the group when the report holds only those pieces.

mod chart;
pub(crate) mod facts;
mod shapley;

use std::collections::BTreeMap;

pub use chart::{Panel, chart};
use serde::Serialize;
use spoor_types::{
    malware::{Contribution, Explanation},
    name_of,
};

use crate::{Model, Report};

/// How many times the model may be run for one explanation.
pub const THOROUGH: usize = 1536;
/// Enough where the noise of many samples is averaged.
pub const ROUGH: usize = 128;
const NEAREST: usize = 5;

impl Model {
    /// Explains the best candidate, whether or not the model would name it.
    pub fn explain(&self, report: &Report, runs: usize) -> Explanation {
        let rank = |report: &Report| self.rank(&self.judge, &self.neighbourhood(report));
        let (group, prediction) = rank(report).first().copied().unwrap_or_default();
        let facts = facts::of(report);
        let worth = |coalition: shapley::Coalition| {
            let mut part = report.clone();
            let absent = facts.iter().enumerate().filter(|(player, _)| coalition >> player & 1 == 0);
            absent.for_each(|(_, fact)| (fact.remove)(&mut part));
            rank(&part).iter().find(|candidate| candidate.0 == group).map_or(0.0, |candidate| f64::from(candidate.1))
        };
        let shares = shapley::shares(facts.len(), runs, &worth);
        let contribution = |(fact, value): (&facts::Fact, f64)| Contribution {
            relation: name_of(fact.relation),
            evidence: fact.words.clone(),
            value: value as f32,
        };
        let mut contributions: Vec<Contribution> = facts.iter().zip(shares.values).map(contribution).collect();
        contributions.sort_by(|a, b| b.value.abs().total_cmp(&a.value.abs()));
        Explanation {
            group: self.group_name(group).to_owned(),
            base: worth(0) as f32,
            prediction,
            exact: shares.exact,
            contributions,
            nearest: self.nearest(report, NEAREST),
        }
    }
}

/// SHAP values over many samples.
#[derive(Debug, Serialize)]
pub struct Summary {
    pub samples: usize,
    pub mean_base: f32,
    pub mean_prediction: f32,
    /// Their means add up to the difference of those two.
    pub relations: Vec<Importance>,
    /// The strongest single pieces of evidence.
    pub evidence: Vec<Importance>,
}

#[derive(Debug, Serialize)]
pub struct Importance {
    pub name: String,
    /// How many samples have it. The means are over all of them.
    pub samples: usize,
    pub mean: f32,
    pub mean_magnitude: f32,
}

impl Summary {
    pub fn of(explanations: &[Explanation]) -> Self {
        let count = explanations.len().max(1) as f32;
        let importances = |name_of: fn(&Contribution) -> &String| {
            let mut values: BTreeMap<&String, Vec<f32>> = BTreeMap::new();
            for explanation in explanations {
                let mut sums: BTreeMap<&String, f32> = BTreeMap::new();
                explanation.contributions.iter().for_each(|each| *sums.entry(name_of(each)).or_default() += each.value);
                sums.into_iter().for_each(|(name, sum)| values.entry(name).or_default().push(sum));
            }
            let importance = |(name, values): (&String, Vec<f32>)| Importance {
                name: name.clone(),
                samples: values.len(),
                mean: values.iter().sum::<f32>() / count,
                mean_magnitude: values.iter().map(|value| value.abs()).sum::<f32>() / count,
            };
            let mut all: Vec<Importance> = values.into_iter().map(importance).collect();
            all.sort_by(|a, b| b.mean_magnitude.total_cmp(&a.mean_magnitude));
            all.truncate(20);
            all
        };
        Self {
            samples: explanations.len(),
            mean_base: explanations.iter().map(|explanation| explanation.base).sum::<f32>() / count,
            mean_prediction: explanations.iter().map(|explanation| explanation.prediction).sum::<f32>() / count,
            relations: importances(|contribution| &contribution.relation),
            evidence: importances(|contribution| &contribution.evidence),
        }
    }
}
