use serde_json::json;
use spoor_attribution::{
    Balance, Catalogue, Model, ModelError, Omission, Recipe, Report, TrainingError, report::Detections,
    simulate::Simulator,
};
use spoor_types::malware::{Platform, Priority};

use crate::fixtures::{GROUPS, MODEL, report, simulator};

#[test]
fn new_samples_of_known_groups_are_named_and_strangers_are_not() {
    let mut simulator = simulator();
    let mut named = 0;
    for group in (0..GROUPS).cycle().take(60) {
        let attribution = MODEL.attribute(&report(&simulator.implant(group)), 0.5);
        assert_eq!(attribution.candidates[0].group, Simulator::group_name(group), "{attribution:?}");
        assert!(attribution.candidates.is_sorted_by(|a, b| a.probability >= b.probability));
        named += usize::from(attribution.group == Some(Simulator::group_name(group)));
    }
    // A fifth have no family name, and it is less sure of those.
    assert!(named >= 45, "{named}");
    let strangers: Vec<_> = (0..50).map(|_| MODEL.attribute(&report(&simulator.stranger(true)), 0.5)).collect();
    assert!(strangers.iter().filter(|stranger| stranger.group.is_some()).count() <= 2);
    assert!(strangers.iter().filter(|stranger| stranger.anomaly > 0.8).count() >= 45);
    assert!(strangers.iter().all(|stranger| stranger.is_dangerous()));
}

#[test]
fn a_report_is_scored_on_what_it_has() {
    let mut partial = report(&simulator().implant(2));
    [Omission::Names, Omission::Dates].into_iter().for_each(|omission| omission.apply(&mut partial));
    partial.detections = None;
    assert_eq!(MODEL.attribute(&partial, 0.5).candidates[0].group, Simulator::group_name(2));
    let empty = MODEL.attribute(&Report { sha256: partial.sha256, ..Report::default() }, 0.5);
    assert_eq!((empty.group, empty.priority, empty.anomaly), (None, Priority::Low, 1.0));
}

#[test]
fn risk_rises_with_detections_and_exploits_and_reach_raises_the_priority() {
    let mut simulator = simulator();
    let risk = |malicious: u32, tags: &[&str]| {
        let stats = json!({ "malicious": malicious, "undetected": 70 - malicious });
        let value = json!({ "sha256": "ab".repeat(32), "last_analysis_stats": stats, "tags": tags });
        MODEL.attribute(&report(&value), 0.5).risk
    };
    let risks = [risk(0, &[]), risk(3, &[]), risk(3, &["cve-2021-0001"]), risk(40, &[])];
    assert!(risks.is_sorted_by(|a, b| a < b) && risks[1] < 0.5 && risks[3] > 0.9, "{risks:?}");

    // The first group also has malware for Linux, and the second has only documents beside its programs.
    let [wide, narrow] = [0, 1].map(|group| report(&simulator.implant(group)));
    let verdict = MODEL.attribute(&wide, 0.5);
    assert_eq!(
        (verdict.platforms, verdict.trace.group),
        ([Platform::Windows].into(), [Platform::Windows, Platform::Linux].into())
    );
    let priorities =
        [(&wide, 0.5), (&narrow, 0.5), (&wide, 1.0)].map(|(report, bar)| MODEL.attribute(report, bar).priority);
    assert_eq!(priorities, [Priority::Urgent, Priority::High, Priority::Low]);
}

#[test]
fn a_file_that_the_user_labelled_is_dangerous_though_no_engine_detects_it() {
    let known = Report { detections: Some(Detections { malicious: 0, engines: 70 }), ..MODEL.samples()[0].clone() };
    assert!(MODEL.attribute(&known, 0.5).is_dangerous());
    assert!(!MODEL.attribute(&Report { sha256: "ab".repeat(32), ..known }, 0.5).is_dangerous());
}

#[test]
fn benign_reports_teach_the_risk_score_what_is_harmless() {
    // This user's own tools are flagged by a quarter of the engines.
    let mut simulator = simulator();
    let mut tool = || {
        let mut value = simulator.stranger(false);
        value["data"]["attributes"]["last_analysis_stats"] = json!({ "malicious": 17, "undetected": 53 });
        report(&value)
    };
    let (benign, another) = ((0..60).map(|_| tool()).collect(), tool());
    let catalogue = Catalogue::default();
    let recipe = Recipe { balance: Some(Balance::ClassWeights), ..Recipe::new(&catalogue) };
    let taught = recipe.train(Simulator::new(GROUPS, 1).labelled(24), benign).unwrap().model;
    assert!(MODEL.attribute(&another, 0.5).is_dangerous());
    assert!(!taught.attribute(&another, 0.5).is_dangerous(), "{:?}", taught.attribute(&another, 0.5));
    assert!(taught.attribute(&report(&simulator.implant(0)), 0.5).is_dangerous());
    assert_eq!(taught.nearest(&another, 1)[0].group, None);
}

#[test]
fn sandbox_calls_join_the_graph() {
    let sample = |number: usize, calls: [&str; 2]| {
        let summary = json!({ "calls_highlighted": [calls[0], calls[1], format!("Call{number}")] });
        report(
            &json!({ "data": { "id": format!("{number:064}"), "attributes": { "size": 9 } }, "behaviour_summary": summary }),
        )
    };
    let habits = [["Sleep", "GetTickCount"], ["SetWindowsHookExW", "GetKeyState"], ["CryptEncrypt", "MoveFileW"]];
    let labelled = (0..30).map(|number| (sample(number, habits[number % 3]), format!("G{}", number % 3))).collect();
    let model = Recipe::new(&Catalogue::default()).train(labelled, Vec::new()).unwrap().model;
    assert_eq!(model.attribute(&sample(99, habits[1]), 0.5).candidates[0].group, "G1");
}

#[test]
fn training_compares_both_balancings_and_depends_on_no_order() {
    let mut labelled = Simulator::new(GROUPS, 1).labelled(24);
    labelled.reverse();
    let trained = Recipe::new(&Catalogue::default()).train(labelled, Vec::new()).unwrap();
    assert!(trained.losses.len() == 2 && trained.losses[0].1 <= trained.losses[1].1);
    assert!(trained.model.to_bytes().unwrap() == MODEL.to_bytes().unwrap());
}

#[test]
fn the_smallest_training_set_works_and_a_smaller_one_is_refused() {
    let train = |groups| Recipe::new(&Catalogue::default()).train(Simulator::new(groups, 1).labelled(1), Vec::new());
    assert!(matches!(train(1), Err(TrainingError::TooFewGroups(1))));
    assert_eq!(train(2).unwrap().model.attribute(&report(&simulator().stranger(true)), 0.5).group, None);
}

#[test]
fn a_stored_model_says_the_same_and_a_wrong_file_is_refused() {
    let (bytes, sample) = (MODEL.to_bytes().unwrap(), report(&simulator().implant(0)));
    assert_eq!(Model::from_bytes(&bytes).unwrap().attribute(&sample, 0.5), MODEL.attribute(&sample, 0.5));
    let changed = |place: usize| {
        let mut bytes = bytes.clone();
        bytes[place] += 1;
        Model::from_bytes(&bytes).err().unwrap()
    };
    assert!(matches!(changed(0), ModelError::Foreign));
    assert!(changed(20).to_string().contains("has format 2, and this Spoor reads format 1; upgrade Spoor"));
    assert!(matches!(changed(bytes.len() - 1), ModelError::Damaged(_)));
    assert!(matches!(Model::from_bytes(&bytes[..bytes.len() / 2]), Err(ModelError::Damaged(_))));
}

/// Made by `spoor malware simulate --groups 3 --samples 8`, `train`, and `attribute` on `new.jsonl`.
#[test]
fn a_model_of_each_format_still_gives_its_answers() {
    let model = Model::from_bytes(include_bytes!("../samples/format-1/model.spoor")).unwrap();
    let reports = crate::fixtures::read(include_bytes!("../samples/format-1/new.jsonl"));
    let answers: Vec<_> = include_str!("../samples/format-1/answers.jsonl").lines().collect();
    assert_eq!((reports.len(), answers.len()), (5, 5));
    for (report, answer) in reports.into_iter().zip(answers) {
        let (then, now): (spoor_types::malware::Attribution, _) =
            (serde_json::from_str(answer).unwrap(), model.attribute(&report.unwrap(), 0.5));
        assert_eq!((&now.group, now.priority), (&then.group, then.priority));
        assert!(
            (now.candidates[0].probability - then.candidates[0].probability).abs() < 2e-3
                && (now.risk - then.risk).abs() < 2e-3
        );
    }
}

#[test]
fn the_graph_has_each_type_of_edge() {
    let mut csv = Vec::new();
    MODEL.write_graph(&mut csv).unwrap();
    let text = String::from_utf8(csv).unwrap();
    assert!(text.contains("group,Simulated Heron,targets,platform,Linux\n"));
    assert_eq!(text.matches(",attributed-to,group,").count(), 24 * GROUPS);
    for edge in
        ["exploits,cve,CVE-2017-11882", "uses,import,Sleep", "detected-on,platform,Android", "starts-at,entry-point,0x"]
    {
        assert!(text.contains(edge), "{edge}");
    }
}
