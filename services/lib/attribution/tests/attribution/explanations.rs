use spoor_attribution::{
    Report,
    explain::{Panel, ROUGH, Summary, THOROUGH, chart},
    simulate::Simulator,
};

use crate::fixtures::{MODEL, report, simulator};

fn probability(report: &Report, group: &str) -> f32 {
    let candidates = MODEL.attribute(report, 0.5).candidates;
    candidates.iter().find(|candidate| candidate.group == group).map_or(0.0, |candidate| candidate.probability)
}

#[test]
fn values_add_up_to_the_models_prediction_less_its_output_for_an_empty_report() {
    let (mut simulator, mut all) = (simulator(), Vec::new());
    for sample in [simulator.implant(0), simulator.implant(3), simulator.stranger(true)].iter().map(report) {
        let why = MODEL.explain(&sample, THOROUGH);
        let total: f32 = why.contributions.iter().map(|each| each.value).sum();
        assert!(!why.exact && (total - (why.prediction - why.base)).abs() < 1e-5);
        assert!((why.prediction - probability(&sample, &why.group)).abs() < 2e-4);
        assert!((why.base - probability(&Report::default(), &why.group)).abs() < 2e-4);
        all.push(why);
    }
    assert!(all[0].prediction - all[0].base > 0.8);
    assert!(
        all[0].nearest.iter().all(|known| known.group == Some(Simulator::group_name(0))) && all[0].nearest.len() == 5
    );
    let summary = Summary::of(&all);
    let total: f32 = summary.relations.iter().map(|relation| relation.mean).sum();
    assert!((total - (summary.mean_prediction - summary.mean_base)).abs() < 1e-5);
}

/// The definition, worked through the public interface: each piece's gain, averaged over all 120 orders.
#[test]
fn a_small_case_has_the_exact_shapley_values() {
    let whole =
        MODEL.samples().iter().find(|sample| !sample.families.is_empty() && sample.entry_point.is_some()).unwrap();
    type Add<'a> = &'a dyn Fn(&mut Report);
    let pieces: [(&str, Add); 5] = [
        ("family name", &|report| report.families = whole.families.clone()),
        ("first seen", &|report| report.first_seen = whole.first_seen),
        ("size", &|report| report.size = whole.size),
        ("entry point", &|report| report.entry_point = whole.entry_point),
        ("content", &|report| report.ssdeep = whole.ssdeep.clone()),
    ];
    let mut small = Report::default();
    pieces.iter().for_each(|(_, add)| add(&mut small));
    let (exact, sampled) = (MODEL.explain(&small, ROUGH), MODEL.explain(&small, 31));

    let mut expected = [0.0; 5];
    for mut order in 0..120 {
        let (mut left, mut part) = (vec![0, 1, 2, 3, 4], Report::default());
        while !left.is_empty() {
            let (before, place) = (probability(&part, &exact.group), order % left.len());
            order /= left.len();
            let piece = left.remove(place);
            pieces[piece].1(&mut part);
            expected[piece] += (probability(&part, &exact.group) - before) / 120.0;
        }
    }
    assert!(exact.exact && !sampled.exact && exact.contributions.len() == 5);
    assert!(expected.iter().filter(|value| value.abs() > 0.02).count() >= 2, "{expected:?}");
    for (why, tolerance) in [(exact, 3e-4), (sampled, 0.12)] {
        for ((name, _), expected) in pieces.iter().zip(expected) {
            let found = why.contributions.iter().find(|each| each.evidence.starts_with(name)).unwrap().value;
            assert!((found - expected).abs() < tolerance, "{name}: {found}, not {expected}");
        }
    }
}

#[test]
fn a_reports_text_stays_text_in_the_chart() {
    let sample = Report { families: vec!["<script>&\u{1}".into()], ..Report::default() };
    let svg = chart(&[Panel::of_sample("abc", &MODEL.explain(&sample, ROUGH))]);
    assert!(svg.contains("family name &lt;script&gt;&amp; </text>"), "{svg}");
}
