//! Ways to divide labelled samples into those to learn from and those to judge.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Sample;
use crate::fit::duplicates::clusters;

const FOLDS: usize = 5;
const ROTATIONS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Split {
    /// By the labels' `fold`, or else five that keep near-duplicates together.
    Folds,
    /// The newest quarter of each group's sets of near-duplicates.
    Date,
    /// Whole values of `report_cluster`, for the groups that have several.
    Cluster,
    /// As by date, with each quarter of the groups in turn left out of training and mixed into the test.
    Unknown,
}

/// Places in the list of samples.
#[derive(Debug, Default)]
pub(super) struct Trial {
    pub train: Vec<usize>,
    pub test: Vec<usize>,
}

impl Split {
    pub const ALL: [Self; 4] = [Self::Folds, Self::Date, Self::Cluster, Self::Unknown];

    /// Empty if the labels cannot be divided this way.
    pub(super) fn trials(self, samples: &[Sample]) -> Vec<Trial> {
        let mut groups: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        samples
            .iter()
            .enumerate()
            .for_each(|(index, sample)| groups.entry(&sample.label.group).or_default().push(index));
        let groups: Vec<Vec<usize>> = groups.into_values().collect();
        let trial = |is_test: &dyn Fn(usize) -> bool| {
            let (test, train) = (0..samples.len()).partition(|&sample| is_test(sample));
            Trial { train, test }
        };
        let rotate = |turns: Vec<Option<usize>>| -> Vec<Trial> {
            let all: BTreeSet<usize> = turns.iter().flatten().copied().collect();
            all.into_iter().map(|turn| trial(&|sample| turns[sample] == Some(turn))).collect()
        };
        let mut trials = match self {
            Self::Folds => rotate(folds(samples, &groups)),
            Self::Cluster => rotate(cluster_turns(samples, &groups)),
            Self::Date => rotate(newest(samples, &groups).into_iter().map(|is_new| is_new.then_some(0)).collect()),
            Self::Unknown => {
                let newest = newest(samples, &groups);
                let leave_out = |turn: usize| {
                    let left: BTreeSet<&usize> = groups.iter().skip(turn).step_by(ROTATIONS).flatten().collect();
                    trial(&|sample| newest[sample] || left.contains(&sample))
                };
                (0..ROTATIONS.min(groups.len())).map(leave_out).collect()
            }
        };
        let group = |&sample: &usize| &samples[sample].label.group;
        trials.retain(|trial| trial.train.iter().map(group).collect::<BTreeSet<_>>().len() >= 2);
        trials
    }
}

/// A group's sets of near-duplicates, oldest first.
fn sets_of(samples: &[Sample], members: &[usize]) -> Vec<Vec<usize>> {
    let mut sets = clusters(&members.iter().map(|&sample| &samples[sample].report).collect::<Vec<_>>());
    sets.iter_mut().flatten().for_each(|place| *place = members[*place]);
    sets
}

fn folds(samples: &[Sample], groups: &[Vec<usize>]) -> Vec<Option<usize>> {
    let given: Vec<&String> =
        BTreeSet::from_iter(samples.iter().flat_map(|sample| &sample.label.fold)).into_iter().collect();
    let mut folds: Vec<_> =
        samples.iter().map(|sample| given.binary_search(&sample.label.fold.as_ref()?).ok()).collect();
    if given.is_empty() {
        for (turn, set) in groups.iter().flat_map(|members| sets_of(samples, members)).enumerate() {
            set.into_iter().for_each(|sample| folds[sample] = Some(turn % FOLDS));
        }
    }
    folds
}

fn newest(samples: &[Sample], groups: &[Vec<usize>]) -> Vec<bool> {
    let mut newest = vec![false; samples.len()];
    for members in groups {
        let sets = sets_of(samples, members);
        let late = sets[sets.len() - (sets.len() + 2) / 4..].iter().flatten();
        late.for_each(|&sample| newest[sample] = samples[sample].report.first_seen.is_some());
    }
    newest
}

/// A group's clusters take turns, so each is tested once while others of its group are in training.
fn cluster_turns(samples: &[Sample], groups: &[Vec<usize>]) -> Vec<Option<usize>> {
    let (mut turns, mut next) = (vec![None; samples.len()], 0);
    for members in groups {
        let mut clusters: BTreeMap<&String, Vec<usize>> = BTreeMap::new();
        for &sample in members {
            samples[sample].label.report_cluster.iter().for_each(|name| clusters.entry(name).or_default().push(sample));
        }
        for cluster in clusters.values().filter(|_| clusters.len() > 1) {
            cluster.iter().for_each(|&sample| turns[sample] = Some(next % ROTATIONS));
            next += 1;
        }
    }
    turns
}
