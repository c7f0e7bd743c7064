use spoor_attribution::{
    Balance, Catalogue, Label, Recipe,
    evaluate::{Evaluation, Learner, Row, Sample, Split, shuffle_groups},
    simulate::Simulator,
};

fn samples() -> Vec<Sample> {
    let sample = |(number, (report, group)): (usize, _)| {
        // Only the first two groups are named by several publications.
        let report_cluster = Some(if number < 80 { number % 2 } else { 0 }.to_string());
        Sample { report, label: Label { group, fold: Some((number % 3).to_string()), report_cluster } }
    };
    Simulator::new(6, 2).labelled(40).into_iter().enumerate().map(sample).collect()
}

fn run(samples: &[Sample], split: Split, with_baselines: bool) -> Vec<Row> {
    let catalogue = Catalogue::default();
    let recipe = Recipe { balance: (!with_baselines).then_some(Balance::ClassWeights), ..Recipe::new(&catalogue) };
    Evaluation { samples, recipe, with_baselines }.run(split, None).unwrap()
}

/// If a held-out sample's own edge to its group reached any learner, that one would stay near 100%.
#[test]
fn every_learner_learns_the_true_groups_and_scores_at_chance_on_shuffled_ones() {
    let mut samples = samples();
    let rows = run(&samples, Split::Folds, true);
    assert_eq!(rows.len(), 8);
    for Row { learner, figures, .. } in rows {
        assert!(figures.accuracy > 0.8 && figures.known_samples == 240, "{learner:?}: {figures:?}");
    }
    shuffle_groups(&mut samples, 1);
    for Row { learner, figures, .. } in run(&samples, Split::Folds, true) {
        // Chance is a sixth, with a standard error of 0.024.
        assert!((figures.accuracy - 1.0 / 6.0).abs() < 0.08, "{learner:?}: {figures:?}");
        assert!(learner != Learner::GraphAttention || figures.named == 0.0, "it should know that it knows nothing");
    }
}

#[test]
fn each_split_holds_out_what_it_says() {
    let mut samples = samples();
    // With no fuzzy hashes, no two are near-duplicates.
    samples.iter_mut().for_each(|sample| (sample.report.tlsh, sample.report.ssdeep) = (None, None));
    let counts = |samples: &[Sample], split| {
        run(samples, split, false).first().map(|row| (row.figures.known_samples, row.figures.unknown_samples))
    };
    assert_eq!(counts(&samples, Split::Date), Some((60, 0)));
    assert_eq!(counts(&samples, Split::Cluster), Some((80, 0)));
    assert_eq!(counts(&samples, Split::Unknown), Some((180, 240)));
    samples.iter_mut().for_each(|sample| sample.label.report_cluster = None);
    assert_eq!(counts(&samples, Split::Cluster), None);
}
