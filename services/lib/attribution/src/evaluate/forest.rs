//! The baseline of a random forest, which asks whether a sample has a node.

use rand::{Rng, SeedableRng, seq::IndexedRandom};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::problem::Problem;

const TREES: usize = 100;
/// Questions are drawn from the nodes that a branch's own samples have, so nearly all of them divide it.
const QUESTIONS: usize = 24;

/// For each sample to judge, each group's share of the votes.
pub(super) fn probabilities(problem: &Problem, seed: u64) -> Vec<f32> {
    let Problem { rows, columns, labels, groups } = problem;
    let words = rows.len().div_ceil(64);
    let mut bits = vec![0_u64; columns * words];
    for (sample, row) in rows.iter().enumerate() {
        row.iter().for_each(|&(column, _)| bits[column as usize * words + sample / 64] |= 1 << (sample % 64));
    }
    let has = |sample: usize, column: u32| bits[column as usize * words + sample / 64] >> (sample % 64) & 1 == 1;
    let counts = |samples: &mut dyn Iterator<Item = &usize>| {
        let mut counts = vec![0.0_f32; *groups];
        samples.for_each(|&sample| counts[labels[sample]] += 1.0);
        counts
    };

    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut votes = vec![0.0; (rows.len() - labels.len()) * groups];
    for _ in 0..TREES {
        let bootstrap: Vec<usize> = labels.iter().map(|_| rng.random_range(0..labels.len())).collect();
        // The samples to judge go down the tree as it grows, so no tree is kept, and no branch without one is grown.
        let mut branches = vec![(bootstrap, (labels.len()..rows.len()).collect::<Vec<_>>())];
        while let Some((train, test)) = branches.pop() {
            let all = counts(&mut train.iter());
            let is_mixed = all.iter().filter(|&&count| count > 0.0).count() > 1;
            let questions = (0..if is_mixed { QUESTIONS } else { 0 })
                .filter_map(|_| Some(rows[*train.choose(&mut rng)?].choose(&mut rng)?.0));
            let judged = questions.filter_map(|column| {
                let with = counts(&mut train.iter().filter(|&&sample| has(sample, column)));
                let without = all.iter().zip(&with).map(|(all, with)| all - with);
                Some((column, purity(with.iter().copied())? + purity(without)?))
            });
            let Some((column, _)) = judged.max_by(|a, b| a.1.total_cmp(&b.1)) else {
                for sample in test {
                    let row = &mut votes[(sample - labels.len()) * groups..][..*groups];
                    row.iter_mut().zip(&all).for_each(|(vote, count)| *vote += count / (train.len() * TREES) as f32);
                }
                continue;
            };
            let [train, test]: [(Vec<_>, Vec<_>); 2] =
                [train, test].map(|all| all.iter().partition(|&&sample| has(sample, column)));
            branches.extend([(train.0, test.0), (train.1, test.1)].into_iter().filter(|(_, test)| !test.is_empty()));
        }
    }
    votes
}

/// Higher as Gini impurity is lower. `None` for no samples.
fn purity(counts: impl Iterator<Item = f32>) -> Option<f32> {
    let (total, squares) = counts.fold((0.0, 0.0), |(total, squares), count| (total + count, squares + count * count));
    (total > 0.0).then(|| squares / total)
}
