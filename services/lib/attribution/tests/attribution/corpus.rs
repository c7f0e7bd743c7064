//! Real reports and catalogues, from the directory that `SPOOR_CORPUS` names.

use std::{
    collections::BTreeSet,
    io::Write,
    path::{Path, PathBuf},
};

use spoor_attribution::{
    Catalogue, CatalogueLoader, Labels, Recipe, Report,
    evaluate::{Evaluation, Figures, Learner, Sample, Split, shuffle_groups},
    report::read_path,
};

fn corpus() -> Option<PathBuf> {
    let root = std::env::var_os("SPOOR_CORPUS").map(PathBuf::from);
    if root.is_none() {
        // Written directly, because the test harness hides `eprintln!` of tests that pass.
        std::io::stderr().write_all(b"NOT RUN: a test of real malware reports needs SPOOR_CORPUS\n").unwrap();
    }
    root
}

fn reports(path: &Path) -> Vec<Result<Report, String>> {
    let mut all = Vec::new();
    let mut take = |batch| {
        all.extend(batch);
        Ok(())
    };
    read_path(path, &mut take).unwrap();
    all
}

#[test]
fn virustotals_own_replies_are_read_or_named() {
    let Some(root) = corpus() else { return };
    let all = reports(&root.join("intel/virustotal"));
    let good: Vec<&Report> = all.iter().flatten().collect();
    assert_eq!(good.len(), 10);
    assert!(
        good.iter().all(|report| report.detections.is_some() && report.first_seen.is_some() && report.size.is_some())
    );
    assert!(good.iter().filter(|report| !report.libraries.is_empty()).count() >= 4);
    for complaint in ["NotFoundError", "WrongCredentialsError", "describes a domain"] {
        assert!(all.iter().any(|each| each.as_ref().is_err_and(|problem| problem.contains(complaint))), "{complaint}");
    }
    let mut loader = CatalogueLoader::default();
    loader.add(root.join("intel/galaxy/threat-actor.json.gz").to_str().unwrap(), &Default::default()).unwrap();
    assert_eq!(loader.finish().actor("fancy bear").unwrap().name, "APT28");
}

fn samples(root: &Path) -> Vec<Sample> {
    let labels = Labels::read(&root.join("malware/labels.csv")).unwrap();
    let sample = |report: Report| Sample { label: labels.of(&report).unwrap().unwrap().clone(), report };
    reports(&root.join("malware/reports.jsonl.zst")).into_iter().map(|report| sample(report.unwrap())).collect()
}

fn figures(samples: &[Sample], split: Split) -> Figures {
    let rows =
        Evaluation { samples, recipe: Recipe::new(&Catalogue::default()), with_baselines: false }.run(split, None);
    rows.unwrap().into_iter().find(|row| row.learner == Learner::GraphAttention).unwrap().figures
}

#[test]
fn held_out_samples_are_attributed_and_shuffled_labels_are_not() {
    let Some(mut samples) = corpus().as_deref().map(samples) else { return };
    let [folds, date, unknown] = [Split::Folds, Split::Date, Split::Unknown].map(|split| figures(&samples, split));
    assert!(folds.accuracy > 0.76 && date.accuracy > 0.66, "{folds:?} {date:?}");
    assert!(unknown.precision > Some(0.9) && unknown.named > 0.3, "{unknown:?}");
    // The largest group has 7% of the samples.
    shuffle_groups(&mut samples, 1);
    let shuffled = figures(&samples, Split::Date);
    assert!(shuffled.accuracy < 0.08 && shuffled.named == 0.0, "{shuffled:?}");
}

#[test]
fn a_model_of_two_or_three_groups_seldom_names_them_for_other_groups_samples() {
    let Some(samples) = corpus().as_deref().map(samples) else { return };
    let groups = Vec::from_iter(BTreeSet::from_iter(samples.iter().map(|sample| &sample.label.group)));
    let (mut named, mut strangers) = (0, 0);
    for few in groups.chunks(2).take(4).chain(groups.rchunks(3).take(4)) {
        let (own, others): (Vec<_>, Vec<_>) = samples.iter().partition(|sample| few.contains(&&sample.label.group));
        let labelled = own.iter().map(|sample| (sample.report.clone(), sample.label.group.clone())).collect();
        let model = Recipe::new(&Catalogue::default()).train(labelled, Vec::new()).unwrap().model;
        named += others.iter().filter(|sample| model.attribute(&sample.report, 0.5).group.is_some()).count();
        strangers += others.len();
    }
    assert!(100 * named < 3 * strangers, "{named} of {strangers}");
}
