//! `spoor detect` on files.

use std::path::Path;

use spoor_records::Flow;
use spoor_simulator::{Export, truth::Truth};
use tempfile::TempDir;

use crate::{
    output::row,
    traffic::{AVERAGE_HOSTS, multiplied, office, resampled, write_csv},
    usage::{Usage, median_milliseconds, run, spoor},
};

fn csv(flows: impl Iterator<Item = Flow>) -> TempDir {
    let directory = TempDir::new().unwrap();
    write_csv(&directory.path().join("flows.csv"), flows);
    directory
}

fn detect(input: impl AsRef<Path>) -> Usage {
    run(spoor(&["detect", "--output=json"]).arg(input.as_ref()))
}

pub fn day() {
    let input = csv(resampled(&office(AVERAGE_HOSTS, 1.0, 24.0, Export::Log), 17_000_000));
    let Usage { seconds, mebibytes, messages } = detect(input);
    assert!(messages.contains("flows: 17000000,"), "{messages}");
    let path = "`spoor detect` on a day of an average tenant: 17 M flows as CSV, 2,400 hosts";
    row(&[path, "20 s, 500 MiB", &format!("{seconds:.1} s, {mebibytes} MiB")]);
}

pub fn corpus() {
    for case in ["office", "backbone"] {
        let measure = |corpus| {
            let directory = Path::new(&corpus).join("cases").join(case);
            let truth: Truth = serde_json::from_slice(&std::fs::read(directory.join("truth.json")).unwrap()).unwrap();
            let ranges = truth.internal.iter().map(|range| format!("--internal={range}"));
            let usage = run(spoor(&["detect", "--output=json"]).args(ranges).arg(directory.join("flows.csv.zst")));
            format!("{:.1} s, {} MiB", usage.seconds, usage.mebibytes)
        };
        let measured = std::env::var_os("SPOOR_CORPUS").map_or("Not measured: `SPOOR_CORPUS` is unset".into(), measure);
        row(&[&format!("`spoor detect` on the semi-synthetic `{case}`"), "10 s", &measured]);
    }
}

pub fn tiny() {
    let input = csv(office(10, 0.0, 6.0, Export::Log).flows().take(9));
    let milliseconds = median_milliseconds(|| detect(&input).seconds);
    row(&["`spoor detect` on a ten-line file", "50 ms", &format!("{milliseconds} ms")]);
}

/// The morning of an average tenant, and of one that is ten of it at other addresses.
pub fn growth() {
    let simulation = office(AVERAGE_HOSTS, 1.0, 6.0, Export::Log);
    let [usual, large] = [1, 10].map(|copies| detect(csv(multiplied(resampled(&simulation, 3_000_000), copies))));
    assert!(!large.messages.contains("limit"), "{}", large.messages);
    let measured = format!(
        "{:.1} s and {} MiB become {:.1} s and {} MiB: {:.1} and {:.1} times",
        usual.seconds,
        usual.mebibytes,
        large.seconds,
        large.mebibytes,
        large.seconds / usual.seconds,
        large.mebibytes as f64 / usual.mebibytes as f64
    );
    row(&["`spoor detect` on six hours, from 2,400 hosts and 3 M flows to ten times both", &measured]);
}
