//! From guesses to figures.

use std::collections::BTreeMap;

use serde::Serialize;

const COVERAGES: [f32; 4] = [0.1, 0.25, 0.5, 0.75];
const WANTED_PRECISION: f32 = 0.9;

pub(super) struct Guess<'a> {
    /// `None` for a sample whose group was left out on purpose.
    pub truth: Option<&'a str>,
    /// Best first.
    pub groups: Vec<String>,
    pub confidence: f32,
}

/// Accuracy, macro-F1 and top-3 count samples of known groups, with no abstaining. Precision counts all samples.
#[derive(Clone, Debug, Serialize)]
pub struct Figures {
    pub known_samples: usize,
    pub unknown_samples: usize,
    pub accuracy: f32,
    pub macro_f1: f32,
    pub top_3: f32,
    /// Among the most confident tenth, quarter, half and three quarters of the samples.
    pub precision_by_coverage: [f32; COVERAGES.len()],
    /// The share of known samples that is named rightly, at the best threshold that is 90% precise.
    pub named_at_90: f32,
    /// The same share, and the precision, at the threshold that training sets.
    pub named: f32,
    pub precision: Option<f32>,
    /// The mean gap between confidence and accuracy, over ten bins of confidence.
    pub calibration_error: f32,
}

impl Guess<'_> {
    fn is_within(&self, places: usize) -> bool {
        self.groups.iter().take(places).any(|group| Some(group.as_str()) == self.truth)
    }
}

fn share(part: usize, whole: usize) -> f32 {
    part as f32 / whole.max(1) as f32
}

impl Figures {
    pub(super) fn of(mut guesses: Vec<Guess>, threshold: f32) -> Self {
        guesses.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        let known = guesses.iter().filter(|guess| guess.truth.is_some()).count();
        let within = |guesses: &[Guess], places| guesses.iter().filter(|guess| guess.is_within(places)).count();

        // A threshold cannot part guesses of equal confidence.
        let (mut taken, mut right, mut best) = (0, 0, 0);
        for equals in guesses.chunk_by(|a, b| a.confidence == b.confidence) {
            (taken, right) = (taken + equals.len(), right + within(equals, 1));
            best = if share(right, taken) >= WANTED_PRECISION { right } else { best };
        }
        let named = &guesses[..guesses.partition_point(|guess| guess.confidence >= threshold)];
        let bin = |guess: &Guess| (guess.confidence.min(0.99) * 10.0) as u8;
        let gap = |bin: &[Guess]| (bin.iter().map(|guess| guess.confidence).sum::<f32>() - within(bin, 1) as f32).abs();
        Self {
            known_samples: known,
            unknown_samples: guesses.len() - known,
            accuracy: share(within(&guesses, 1), known),
            macro_f1: macro_f1(&guesses),
            top_3: share(within(&guesses, 3), known),
            precision_by_coverage: COVERAGES.map(|coverage| {
                let covered = &guesses[..(guesses.len() as f32 * coverage).ceil() as usize];
                share(within(covered, 1), covered.len())
            }),
            named_at_90: share(best, known),
            named: share(within(named, 1), known),
            precision: (!named.is_empty()).then(|| share(within(named, 1), named.len())),
            calibration_error: guesses.chunk_by(|a, b| bin(a) == bin(b)).map(gap).sum::<f32>() / guesses.len() as f32,
        }
    }
}

/// Over the groups that have samples to judge.
fn macro_f1(guesses: &[Guess]) -> f32 {
    // Right, true and guessed.
    let mut counts: BTreeMap<&str, [usize; 3]> = BTreeMap::new();
    for (guess, truth) in guesses.iter().filter_map(|guess| Some((guess, guess.truth?))) {
        let own = counts.entry(truth).or_default();
        (own[0], own[1]) = (own[0] + usize::from(guess.is_within(1)), own[1] + 1);
        guess.groups.iter().take(1).for_each(|group| counts.entry(group).or_default()[2] += 1);
    }
    counts.retain(|_, counts| counts[1] > 0);
    counts.values().map(|&[right, truths, guessed]| share(2 * right, truths + guessed)).sum::<f32>()
        / counts.len().max(1) as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_match_a_count_by_hand() {
        let guess = |truth, groups: &str, confidence| Guess {
            truth,
            groups: groups.chars().map(String::from).collect(),
            confidence,
        };
        let guesses = vec![
            guess(Some("a"), "ab", 0.95),
            guess(None, "ab", 0.85),
            guess(Some("b"), "ba", 0.85),
            guess(Some("a"), "ba", 0.55),
            guess(Some("c"), "ab", 0.25),
        ];
        let figures = Figures::of(guesses, 0.8);
        assert_eq!((figures.known_samples, figures.unknown_samples), (4, 1));
        assert_eq!([figures.accuracy, figures.top_3, figures.named_at_90, figures.named], [0.5, 0.75, 0.25, 0.5]);
        assert_eq!(figures.precision, Some(2.0 / 3.0));
        assert!((figures.macro_f1 - (0.5 + 2.0 / 3.0 + 0.0) / 3.0).abs() < 1e-6);
        assert!((figures.calibration_error - (0.05 + 0.7 + 0.55 + 0.25) / 5.0).abs() < 1e-6);
    }
}
