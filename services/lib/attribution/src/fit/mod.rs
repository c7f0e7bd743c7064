//! Training.

mod descent;
pub(crate) mod duplicates;
mod episodes;
pub(crate) mod matrix;
mod ridge;

use std::collections::BTreeMap;

use episodes::{Episode, Hidden, Purpose};
use rayon::prelude::*;
use ridge::Ridge;
use serde::{Deserialize, Serialize};

use crate::{
    Catalogue, Model, Report,
    graph::{Graph, Group, Known},
    model::{Card, judge::Judge, risk::Risk},
};

/// Memory grows with the square of this, to about 5 GiB, and time with its cube.
pub const MAX_SAMPLES: usize = 20_000;
pub const MAX_GROUPS: usize = 1_000;
pub const DEFAULT_MIN_PROBABILITY: f32 = 0.85;

#[derive(Debug, thiserror::Error)]
pub enum TrainingError {
    #[error("training needs labelled reports from two groups or more, and these are from {0}")]
    TooFewGroups(usize),
    #[error("training takes {MAX_GROUPS} groups at most, and the labels name {0}; is the group column the right one?")]
    TooManyGroups(usize),
    #[error("training takes {MAX_SAMPLES} reports at most, and there are {0}; leave out the oldest or the duplicates")]
    TooManySamples(usize),
    #[error("the network could not be fitted: {0}")]
    Network(#[from] candle_core::Error),
}

/// How small groups are made to count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Balance {
    ClassWeights,
    Smote,
}

#[derive(Clone, Copy)]
pub struct Recipe<'a> {
    pub catalogue: &'a Catalogue,
    /// With none, both are tried and the better is kept.
    pub balance: Option<Balance>,
    pub min_probability: f32,
    pub seed: u64,
}

pub struct Trained {
    pub model: Model,
    /// Each way of balancing with its loss on held-back samples. The first is the model's.
    pub losses: Vec<(Balance, f32)>,
    /// The network of the second.
    pub(crate) runner_up: Option<Judge>,
}

impl<'a> Recipe<'a> {
    pub fn new(catalogue: &'a Catalogue) -> Self {
        Self { catalogue, balance: None, min_probability: DEFAULT_MIN_PROBABILITY, seed: 1 }
    }

    /// Takes each report with its group. Nothing else about the labels, and no other sample, is within its reach.
    pub fn train(&self, labelled: Vec<(Report, String)>, benign: Vec<Report>) -> Result<Trained, TrainingError> {
        let graph = Graph::new(arrange(labelled, benign, self.catalogue)?);
        let ridge = Ridge::fit(&graph);
        let episodes = episodes::stage(&graph, &ridge, self.balance != Some(Balance::ClassWeights), self.seed);

        let balances = self.balance.map_or(vec![Balance::ClassWeights, Balance::Smote], |balance| vec![balance]);
        let fit = |balance| descent::fit(&episodes, balance, self.seed).map(|(judge, loss)| (judge, (balance, loss)));
        let mut fitted = balances.into_par_iter().map(fit).collect::<Result<Vec<_>, _>>()?;
        fitted.sort_by(|a, b| a.1.1.total_cmp(&b.1.1));
        let (mut judges, losses): (Vec<_>, _) = fitted.into_iter().unzip();

        let real = || episodes.all.iter().filter(|episode| episode.purpose != Purpose::Synthetic && !episode.is_masked);
        let typical = real().filter(|episode| episode.hidden == Hidden::NearDuplicates);
        let mut familiarities: Vec<f32> = typical.map(|episode| episode.neighbourhood.familiarity).collect();
        familiarities.sort_by(f32::total_cmp);
        let card = Card { min_probability: self.min_probability, risk: Risk::default(), familiarities };
        let mut model = Model { graph, weights: ridge.weights, judge: judges.remove(0), card };
        if real().any(|episode| episode.group.is_none()) {
            model.card.risk = fit_risk(&model, real());
        }
        Ok(Trained { model, losses, runner_up: judges.pop() })
    }
}

/// Malware counts both as from a known group and as from none, since it is dangerous either way.
fn fit_risk<'a>(model: &Model, episodes: impl Iterator<Item = &'a Episode>) -> Risk {
    let (mut malicious, mut benign) = (Vec::new(), Vec::new());
    for episode in episodes.filter(|episode| matches!(episode.hidden, Hidden::NearDuplicates | Hidden::Group)) {
        let (_, factors) = model.judge_sample(&model.samples()[episode.sample], &episode.neighbourhood);
        if episode.group.is_some() { malicious.push(factors) } else { benign.push(factors) }
    }
    Risk::fit(&malicious, &benign)
}

/// Sorts by group and hash, so that the order of the files does not matter.
pub(crate) fn arrange(
    labelled: Vec<(Report, String)>,
    benign: Vec<Report>,
    catalogue: &Catalogue,
) -> Result<Known, TrainingError> {
    let size = labelled.len() + benign.len();
    let mut by_group: BTreeMap<String, Vec<Report>> = BTreeMap::new();
    labelled.into_iter().for_each(|(report, group)| by_group.entry(group).or_default().push(report));
    match by_group.len() {
        groups @ ..2 => return Err(TrainingError::TooFewGroups(groups)),
        groups if groups > MAX_GROUPS => return Err(TrainingError::TooManyGroups(groups)),
        _ if size > MAX_SAMPLES => return Err(TrainingError::TooManySamples(size)),
        _ => {}
    }
    let group = |(name, reports): (&String, &Vec<Report>)| {
        let actor = catalogue.actor(name).cloned().unwrap_or_default();
        let software = actor.software.iter().flat_map(|&software| catalogue.software[software].keys()).collect();
        let aliases = [actor.name].into_iter().chain(actor.aliases).filter(|alias| !alias.is_empty()).collect();
        Group { name: name.clone(), samples: reports.len(), aliases, software, platforms: actor.platforms }
    };
    let groups = by_group.iter().map(group).collect();
    let mut samples = Vec::with_capacity(size);
    for mut reports in by_group.into_values().chain([benign]) {
        reports.sort_by(|a, b| a.sha256.cmp(&b.sha256));
        samples.append(&mut reports);
    }
    Ok(Known { groups, samples, families: catalogue.family_platforms() })
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::simulate::Simulator;

    pub fn small_graph() -> Graph {
        Graph::new(arrange(Simulator::new(4, 1).labelled(8), Vec::new(), &Catalogue::default()).unwrap())
    }
}
