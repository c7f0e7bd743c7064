//! Measures the model, and simpler learners beside it, on samples that they have not seen.

mod figures;
mod forest;
mod perceptron;
mod problem;
mod splits;

use std::collections::BTreeMap;

pub use figures::Figures;
use figures::Guess;
use perceptron::Shape;
use problem::Problem;
use rand::{SeedableRng, seq::SliceRandom};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;
use serde::Serialize;
pub use splits::Split;
use splits::Trial;

use crate::{Balance, Label, Model, Omission, Recipe, Report, Trained, TrainingError, graph::Neighbourhood};

#[derive(Clone)]
pub struct Sample {
    pub report: Report,
    pub label: Label,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Learner {
    /// The model, with whichever balancing each trial's own training chose.
    GraphAttention,
    WithClassWeights,
    WithSmote,
    /// The graph's weighted edges with no network.
    EdgeWeightsAlone,
    Gcn,
    NeuralNetwork,
    RandomForest,
    LogisticRegression,
}

#[derive(Clone, Debug, Serialize)]
pub struct Row {
    pub split: Split,
    pub without: Option<Omission>,
    pub learner: Learner,
    #[serde(flatten)]
    pub figures: Figures,
}

pub struct Evaluation<'a> {
    pub samples: &'a [Sample],
    pub recipe: Recipe<'a>,
    pub with_baselines: bool,
}

/// For each sample, groups and their scores, best first.
type Rankings = Vec<Vec<(usize, f32)>>;

/// Deals the groups out again at random. A model that still scores is reading something that it should not.
pub fn shuffle_groups(samples: &mut [Sample], seed: u64) {
    let mut groups: Vec<String> = samples.iter().map(|sample| sample.label.group.clone()).collect();
    groups.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
    samples.iter_mut().zip(groups).for_each(|(sample, group)| sample.label.group = group);
}

impl Evaluation<'_> {
    /// A row for each learner, over all the split's trials. There are none if the labels do not allow the split.
    pub fn run(&self, split: Split, without: Option<Omission>) -> Result<Vec<Row>, TrainingError> {
        let mut guesses: BTreeMap<Learner, Vec<Guess>> = BTreeMap::new();
        for trial in split.trials(self.samples) {
            self.try_out(&trial, split, without)?
                .into_iter()
                .for_each(|(learner, new)| guesses.entry(learner).or_default().extend(new));
        }
        let row = |(learner, guesses)| Row {
            split,
            without,
            learner,
            figures: Figures::of(guesses, self.recipe.min_probability),
        };
        Ok(guesses.into_iter().map(row).collect())
    }

    fn try_out(
        &self,
        trial: &Trial,
        split: Split,
        without: Option<Omission>,
    ) -> Result<Vec<(Learner, Vec<Guess<'_>>)>, TrainingError> {
        let report = |&sample: &usize| {
            let mut report = self.samples[sample].report.clone();
            without.iter().for_each(|omission| omission.apply(&mut report));
            report
        };
        let group = |&sample: &usize| self.samples[sample].label.group.as_str();
        let labelled = trial.train.iter().map(|sample| (report(sample), group(sample).to_owned())).collect();
        let trained = self.recipe.train(labelled, Vec::new())?;
        let test: Vec<Report> = trial.test.iter().map(report).collect();
        let mut rankings = rank_with_networks(&trained, &test);
        if self.with_baselines {
            rankings.extend(rank_with_baselines(&trained.model, &test.iter().collect::<Vec<_>>(), self.recipe.seed));
        }

        let known = &trained.model.graph.known.groups;
        // In any other split, a group that is wholly in the test counts as so many mistakes.
        let counts = |name: &&str| split != Split::Unknown || known.iter().any(|group| group.name == *name);
        let guess = |(sample, ranked): (&usize, Vec<(usize, f32)>)| Guess {
            truth: Some(group(sample)).filter(counts),
            groups: ranked.iter().take(3).map(|&(group, _)| known[group].name.clone()).collect(),
            confidence: ranked.first().map_or(0.0, |best| best.1),
        };
        Ok(rankings
            .into_iter()
            .map(|(learner, all)| (learner, trial.test.iter().zip(all).map(guess).collect()))
            .collect())
    }
}

fn best_first(scores: impl Iterator<Item = (usize, f32)>) -> Vec<(usize, f32)> {
    let mut ranked: Vec<_> = scores.collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranked
}

fn rank_with_networks(Trained { model, losses, runner_up }: &Trained, test: &[Report]) -> Vec<(Learner, Rankings)> {
    let samples: Vec<Neighbourhood> = test.par_iter().map(|report| model.neighbourhood(report)).collect();
    let by_weights = |sample: &Neighbourhood| best_first(sample.candidates.iter().map(|each| (each.group, each.score)));
    let mut rankings = vec![(Learner::EdgeWeightsAlone, samples.iter().map(by_weights).collect::<Rankings>())];
    for (judge, (balance, _)) in [&model.judge].into_iter().chain(runner_up).zip(losses) {
        let learner = if *balance == Balance::Smote { Learner::WithSmote } else { Learner::WithClassWeights };
        rankings.push((learner, samples.iter().map(|sample| model.rank(judge, sample)).collect()));
    }
    rankings.push((Learner::GraphAttention, rankings[1].1.clone()));
    rankings
}

fn rank_with_baselines(model: &Model, test: &[&Report], seed: u64) -> Vec<(Learner, Rankings)> {
    let problem = Problem::new(&model.graph, test);
    let learn = |shape: Shape| perceptron::probabilities(&problem, shape, seed);
    let learners: [(Learner, &(dyn Fn() -> Vec<f32> + Sync)); 4] = [
        (Learner::Gcn, &|| learn(Shape::Convolved(&problem::adjacency(&model.graph, test)))),
        (Learner::RandomForest, &|| forest::probabilities(&problem, seed)),
        (Learner::NeuralNetwork, &|| learn(Shape::Hidden)),
        (Learner::LogisticRegression, &|| learn(Shape::Logistic)),
    ];
    let rank = |row: &[f32]| best_first(row.iter().copied().enumerate());
    learners
        .into_par_iter()
        .map(|(learner, run)| (learner, run().chunks_exact(problem.groups).map(rank).collect()))
        .collect()
}
