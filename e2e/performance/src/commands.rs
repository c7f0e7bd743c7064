//! Each command that ends by itself, on a small input and on a large one.

use std::{
    fs,
    net::{SocketAddr, UdpSocket},
    path::Path,
};

use spoor_simulator::{Export, Scenario};
use tempfile::TempDir;

use crate::{
    output::row,
    traffic::{seed, write_csv},
    usage::{median_milliseconds, run, spoor},
};

/// The words in capitals are filled in. What a command writes stays for those that follow.
const COMMANDS: [&str; 30] = [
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
    "backup --state state",
    "restore --state state --replace",
    "evaluate --intrusion HOSTS --seed SEED",
    "train --effort EFFORT --output weights",
    "ablate --effort EFFORT --simulated 4",
    "malware simulate --samples SAMPLES --groups 10 --seed SEED reports",
    "malware train --reports reports/reports.jsonl --labels reports/labels.csv --model model",
    "malware attribute --model model reports/reports.jsonl",
    "malware attribute --model model --output json reports/reports.jsonl",
    "malware explain --model model --sample HASH --chart chart.svg reports/reports.jsonl",
    "malware explain --model model --summary reports/new.jsonl",
    "malware evaluate --reports reports/reports.jsonl --labels reports/labels.csv --split date",
    "malware graph --model model",
    "malware quarantine --model model files",
    "demo",
    "completions bash",
    "--help",
];

struct Size {
    workstations: usize,
    effort: &'static str,
    /// Of each malware group, and a twentieth of the files to hash.
    samples: usize,
}

const SIZES: [Size; 2] =
    [Size { workstations: 12, effort: "0.003", samples: 10 }, Size { workstations: 300, effort: "0.03", samples: 200 }];

impl Size {
    fn prepare(&self) -> TempDir {
        let directory = TempDir::new().unwrap();
        let scenario = Scenario::LongIntrusion { workstations: self.workstations, days: 7.0, export: Export::Log };
        write_csv(&directory.path().join("flows.csv"), scenario.run(seed()).flows());
        let files = directory.path().join("files");
        fs::create_dir(&files).unwrap();
        for number in 0..20 * self.samples {
            fs::write(files.join(number.to_string()), number.to_le_bytes().repeat(8 << 10)).unwrap();
        }
        directory
    }

    fn time(&self, line: &str, directory: &Path, sink: SocketAddr) -> String {
        let output =
            |line: &str| spoor(&Vec::from_iter(line.split(' '))).current_dir(directory).output().unwrap().stdout;
        let fill_in = |word: &str| match word {
            "HOSTS" => self.workstations.to_string(),
            "EFFORT" => self.effort.to_owned(),
            "SAMPLES" => self.samples.to_string(),
            "SEED" => seed().to_string(),
            "SINK" => sink.to_string(),
            "ID" => String::from_utf8(output("triage --state state list")).unwrap().split(' ').next().unwrap().into(),
            "HASH" => {
                fs::read_to_string(directory.join("reports/labels.csv")).unwrap().lines().nth(1).unwrap()[..64].into()
            }
            _ => word.to_owned(),
        };
        let (mut command, backup) = (spoor(&[]), directory.join("backup"));
        command.args(line.split(' ').map(fill_in)).current_dir(directory);
        median_milliseconds(|| {
            if line.starts_with("detect") {
                fs::remove_dir_all(directory.join("state")).ok();
            } else if line.starts_with("malware simulate") {
                fs::remove_dir_all(directory.join("reports")).ok();
            } else if line.starts_with("restore") {
                fs::write(&backup, output("backup --state state")).unwrap();
                command.stdin(fs::File::open(&backup).unwrap());
            }
            run(&mut command).seconds
        })
    }
}

pub fn run_each() {
    let (sink, sizes) = (UdpSocket::bind("127.0.0.1:0").unwrap(), SIZES.map(|size| (size.prepare(), size)));
    for line in COMMANDS {
        let [small, large] =
            sizes.each_ref().map(|(directory, size)| size.time(line, directory.path(), sink.local_addr().unwrap()));
        row(&[&format!("`spoor {}`", line.replace(" --seed SEED", "").replace("reports/", "")), &small, &large]);
    }
}
