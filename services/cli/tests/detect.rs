//! `spoor simulate`, `detect`, `evaluate`, `triage` and `demo` as a user runs them.
#![cfg(test)]

use std::{fs, path::Path, process::Command};

use serde_json::Value;
use tempfile::TempDir;

/// Runs a command that must succeed, and returns its standard output and standard error.
fn spoor(directory: &Path, arguments: &str) -> (String, String) {
    let output =
        Command::new(env!("CARGO_BIN_EXE_spoor")).args(arguments.split(' ')).current_dir(directory).output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "spoor {arguments}: {errors}");
    (out, errors)
}

fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A directory `case` with a simulated intrusion and its truth.
fn simulated() -> TempDir {
    let directory = TempDir::new().unwrap();
    fs::create_dir(directory.path().join("case")).unwrap();
    spoor(directory.path(), "simulate --hosts 40 --days 10 --output case/flows.csv --truth case/truth.json");
    directory
}

#[test]
fn the_demo_finds_a_campaign_of_several_stages() {
    let (out, errors) = spoor(Path::new("."), "demo");
    assert!(out.contains("command-and-control > lateral-movement > collection > exfiltration"), "{out}");
    assert!(out.starts_with("CRITICAL campaign") || out.contains("\nCRITICAL campaign"), "{out}");
    assert!(out.contains("Its malware is attributed to Simulated Heron."), "{out}");
    assert!(errors.contains("The simulated intruder took 9 hosts"), "{errors}");
}

#[test]
fn the_order_of_files_and_of_rows_does_not_matter() {
    let directory = simulated();
    let path = directory.path();
    let (expected, _) = spoor(path, "detect --output json case/flows.csv");
    assert!(lines(&expected).len() > 2);

    let text = fs::read_to_string(path.join("case/flows.csv")).unwrap();
    let (header, rows) = text.split_once('\n').unwrap();
    for (skip, name) in ["a.csv", "b.csv"].into_iter().enumerate() {
        let half: Vec<&str> = rows.lines().rev().skip(skip).step_by(2).collect();
        fs::write(path.join(name), format!("{header}\n{}\n", half.join("\n"))).unwrap();
    }
    assert_eq!(spoor(path, "detect --output json a.csv b.csv").0, expected);
    assert_eq!(spoor(path, "detect --output json b.csv a.csv").0, expected);
}

#[test]
fn evaluate_scores_a_labelled_directory() {
    let directory = simulated();
    let figures = &lines(&spoor(directory.path(), "evaluate --output json case").0)[0];
    assert_eq!((&figures["case"], &figures["campaigns"], &figures["found"]), (&"case".into(), &1.into(), &1.into()));
    assert!(figures["average_precision"].as_f64().unwrap() > 0.8, "{figures}");
}

#[test]
fn a_verdict_is_kept_in_the_state_directory_and_can_be_undone() {
    let directory = simulated();
    let path = directory.path();
    spoor(path, "detect --state state case/flows.csv");
    let first = || lines(&spoor(path, "triage --state state list --output json").0).remove(0);
    let id = first()["id"].as_str().unwrap().to_owned();
    spoor(path, &format!("triage --state state false-positive {id}"));
    assert_eq!(first()["verdict"], "false-positive");
    spoor(path, &format!("triage --state state undo {id}"));
    assert_eq!(first()["verdict"], Value::Null);
}

#[test]
fn the_wrong_internal_range_is_pointed_out() {
    let directory = simulated();
    let (out, errors) = spoor(directory.path(), "detect --internal 192.0.2.0/24 case/flows.csv");
    assert!(out.is_empty() && errors.contains("--internal"), "{errors}");
}

#[test]
fn the_labelled_corpus_meets_the_detection_targets() {
    let Some(corpus) = std::env::var_os("SPOOR_CORPUS").filter(|path| !path.is_empty()) else {
        // Written past the test harness, which hides what a passing test prints.
        return std::io::Write::write_all(
            &mut std::io::stderr(),
            b"SKIPPED: the detection targets need SPOOR_CORPUS\n",
        )
        .unwrap();
    };
    let cases = lines(&spoor(Path::new(&corpus), "evaluate --output json cases").0);
    let number = |case: &Value, name: &str| case[name].as_f64().unwrap();
    let (total, each) = cases.split_last().unwrap();
    for (part, whole, share) in [
        ("found", "campaigns", 0.95),
        ("named", "victims", 0.8),
        ("stages_found", "stages", 0.8),
        ("whole", "found", 0.9),
    ] {
        assert!(number(total, part) >= share * number(total, whole), "{part}: {total}");
    }
    for case in each {
        // A capture of a few machines has no room for a miss or a false alert.
        assert!(number(case, "false_host_days") <= 0.002 * number(case, "clean_host_days"), "{case}");
        assert!(number(case, "campaigns") != 1.0 || number(case, "found") == 1.0, "{case}");
    }
}
