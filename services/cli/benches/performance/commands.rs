//! Each command that ends by itself, on a small input and on a large one.

use std::net::UdpSocket;

use spoor_simulator::{Export, Scenario};
use tempfile::TempDir;

use crate::{
    row,
    traffic::{seed, write_csv},
    usage::{median_milliseconds, run, spoor},
};

/// `HOSTS`, `SEED`, `SINK` and `ID` are filled in. A command with `--state` leaves it for those that follow.
const COMMANDS: [&str; 16] = [
    "simulate --hosts HOSTS --days 7 --seed SEED",
    "flows flows.csv",
    "replay --rate 100000000 --to SINK flows.csv",
    "detect flows.csv",
    "detect --output json flows.csv",
    "detect --output cef flows.csv",
    "detect --output leef flows.csv",
    "detect --output ocsf flows.csv",
    "detect --report report.html flows.csv",
    "detect --state state flows.csv",
    "triage --state state list",
    "triage --state state false-positive ID",
    "triage --state state undo ID",
    "evaluate --intrusion HOSTS --seed SEED",
    "demo",
    "--help",
];

pub fn run_each() {
    let sink = UdpSocket::bind("127.0.0.1:0").unwrap();
    let offices = [12, 300].map(|workstations| {
        let (directory, scenario) =
            (TempDir::new().unwrap(), Scenario::LongIntrusion { workstations, days: 7.0, export: Export::Log });
        write_csv(&directory.path().join("flows.csv"), scenario.run(seed()).flows());
        (workstations, directory)
    });
    for line in COMMANDS {
        let [small, large] = offices.each_ref().map(|(hosts, directory)| {
            let first_campaign = || {
                let list = spoor(&["triage", "--state", "state", "list"]).current_dir(directory).output().unwrap();
                String::from_utf8(list.stdout).unwrap().split(' ').next().unwrap().to_owned()
            };
            let fill_in = |word: &str| match word {
                "HOSTS" => hosts.to_string(),
                "SEED" => seed().to_string(),
                "SINK" => sink.local_addr().unwrap().to_string(),
                "ID" => first_campaign(),
                _ => word.to_owned(),
            };
            let mut command = spoor(&[]);
            command.args(line.split(' ').map(fill_in)).current_dir(directory);
            median_milliseconds(|| {
                if line.starts_with("detect") {
                    std::fs::remove_dir_all(directory.path().join("state")).ok();
                }
                run(&mut command).seconds
            })
        });
        row(&[&format!("`spoor {}`", line.replace(" --seed SEED", "")), &small, &large]);
    }
}
