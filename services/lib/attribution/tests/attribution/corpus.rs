//! Real reports and catalogues, from the directory that `SPOOR_CORPUS` names.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use spoor_attribution::{
    Catalogue, CatalogueLoader, Labels, Recipe, Report,
    evaluate::{Evaluation, Learner, Sample, Split, shuffle_groups},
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

#[test]
fn the_newest_samples_are_attributed_and_shuffled_labels_are_not() {
    let Some(root) = corpus() else { return };
    let labels = Labels::read(&root.join("malware/labels.csv")).unwrap();
    let sample = |report: Report| Sample { label: labels.of(&report).unwrap().clone(), report };
    let mut samples: Vec<Sample> =
        reports(&root.join("malware/reports.jsonl.zst")).into_iter().map(|r| sample(r.unwrap())).collect();
    let figures = |samples: &[Sample]| {
        let evaluation = Evaluation { samples, recipe: Recipe::new(&Catalogue::default()), with_baselines: false }
            .run(Split::Date, None);
        evaluation.unwrap().into_iter().find(|row| row.learner == Learner::GraphAttention).unwrap().figures
    };
    let real = figures(&samples);
    assert!(real.accuracy > 0.66 && real.precision > Some(0.9) && real.named > 0.3, "{real:?}");
    // The largest group has 7% of the samples.
    shuffle_groups(&mut samples, 1);
    let shuffled = figures(&samples);
    assert!(shuffled.accuracy < 0.08 && shuffled.named == 0.0, "{shuffled:?}");
}
