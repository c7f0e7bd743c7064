//! Shapley values of any function of a set of players.

use rand::{SeedableRng, seq::SliceRandom};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

/// A bit for each player, of whom there are fewer than 64.
pub(super) type Coalition = u64;

pub(super) struct Shares {
    pub values: Vec<f64>,
    pub exact: bool,
}

/// Exact if every coalition fits in `budget` calls of `worth`. Either way, they add up to all's worth less nobody's.
pub(super) fn shares(players: usize, budget: usize, worth: &(dyn Fn(Coalition) -> f64 + Sync)) -> Shares {
    let exact = 1_u64 << players <= budget as u64;
    Shares { values: if exact { by_subsets(players, worth) } else { by_orders(players, budget, worth) }, exact }
}

fn by_subsets(players: usize, worth: &(dyn Fn(Coalition) -> f64 + Sync)) -> Vec<f64> {
    let worths: Vec<f64> = (0..1_u64 << players).into_par_iter().map(worth).collect();
    // The chance that exactly these `size` others come before a player.
    let chance = |size: usize| (1..=size).map(|k| k as f64 / (players - k) as f64).product::<f64>() / players as f64;
    let chances: Vec<f64> = (0..players).map(chance).collect();
    let value = |player: usize| {
        let others = (0..worths.len()).filter(|others| others >> player & 1 == 0);
        others
            .map(|others| chances[others.count_ones() as usize] * (worths[others | 1 << player] - worths[others]))
            .sum()
    };
    (0..players).map(value).collect()
}

/// Averages what each player adds over random orders. Each order is also walked backwards, which cancels much noise.
fn by_orders(players: usize, budget: usize, worth: &(dyn Fn(Coalition) -> f64 + Sync)) -> Vec<f64> {
    let (mut rng, mut orders) = (Xoshiro256PlusPlus::seed_from_u64(0), Vec::new());
    for _ in 0..(budget / (2 * players)).max(1) {
        let mut order: Vec<usize> = (0..players).collect();
        order.shuffle(&mut rng);
        orders.extend([order.iter().rev().copied().collect(), order]);
    }
    let nobody = worth(0);
    let gains = |order: &Vec<usize>| {
        let (mut gains, mut coalition, mut before) = (vec![0.0; players], 0, nobody);
        for &player in order {
            coalition |= 1 << player;
            let after = worth(coalition);
            (gains[player], before) = (after - before, after);
        }
        gains
    };
    let gains: Vec<Vec<f64>> = orders.par_iter().map(gains).collect();
    (0..players).map(|player| gains.iter().map(|gains| gains[player]).sum::<f64>() / gains.len() as f64).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One left glove and two right ones: the textbook values are 2/3, 1/6 and 1/6. Further players add nothing.
    #[test]
    fn both_methods_give_the_values_of_the_glove_game() {
        let worth = |coalition: Coalition| f64::from(coalition & 1 == 1 && coalition & 6 != 0);
        for (players, exact, tolerance) in [(4, true, 1e-12), (14, false, 0.04)] {
            let shares = shares(players, 12_000, &worth);
            assert_eq!(shares.exact, exact);
            for (value, expected) in shares.values.iter().zip([2.0 / 3.0, 1.0 / 6.0, 1.0 / 6.0, 0.0]) {
                assert!((value - expected).abs() < tolerance, "{value} for {expected}");
            }
        }
    }
}
