//! Real devices' datagrams and real logs, from the directory that `SPOOR_CORPUS` names.

use std::{
    collections::HashMap,
    io::Write,
    path::{Path, PathBuf},
};

use spoor_formats::{
    datagrams::{Arrival, Decoder, DecoderOptions},
    files::{FileOptions, Files, ReadError, Report},
};
use spoor_records::{Count, Flow, Time};

fn corpus(part: &str) -> Option<PathBuf> {
    let root = std::env::var_os("SPOOR_CORPUS");
    if root.is_none() {
        // Written directly, because the test harness hides `eprintln!` of tests that pass.
        std::io::stderr().write_all(format!("NOT RUN: a test of real {part} needs SPOOR_CORPUS\n").as_bytes()).unwrap();
    }
    Some(Path::new(&root?).join(part))
}

fn read(paths: &[PathBuf], as_sent: bool) -> Result<(Vec<Flow>, Report), ReadError> {
    let options = FileOptions { decoder: DecoderOptions { as_sent, ..Default::default() }, ..Default::default() };
    let mut flows = Vec::new();
    let report = Files::find(paths, options)?.read(|records| {
        flows.append(&mut records.flows);
        Ok::<_, ReadError>(())
    })?;
    Ok((flows, report))
}

/// The rows of `expected.tsv`, each with its files.
fn captures(directory: &Path) -> Vec<(HashMap<String, String>, Vec<PathBuf>)> {
    let table = std::fs::read_to_string(directory.join("expected.tsv")).unwrap();
    let mut lines = table.lines().map(|line| line.split('\t').map(str::to_owned));
    let header = lines.next().unwrap();
    let rows = lines.map(|cells| header.clone().zip(cells).collect::<HashMap<_, _>>());
    rows.map(|row| {
        let files = row["files"].split(',').map(|file| directory.join(&row["source"]).join(file)).collect();
        (row, files)
    })
    .collect()
}

fn total(flows: &[Flow], counter: fn(&Flow) -> Count) -> Option<u64> {
    flows.iter().filter_map(|flow| counter(flow).get()).reduce(|sum, count| sum + count)
}

#[test]
fn captures_decode_as_tshark_reads_them() {
    let Some(directory) = corpus("exporters") else { return };
    let captures = captures(&directory);
    let mut differences = Vec::new();
    for (row, files) in &captures {
        let (mut flows, _) = read(files, true).unwrap();
        if row["protocol"] == "sflow5" && row["datagrams"] == "1" {
            // tshark was given each of these files as one datagram. One holds a second, which Spoor reads too.
            let mut first_datagram = Vec::new();
            let arrival = Arrival { from: ([192, 0, 2, 1], 6343).into(), time: Time(0), site: None };
            Decoder::default().decode(&std::fs::read(&files[0]).unwrap(), arrival, &mut first_datagram);
            flows.truncate(first_datagram.len());
        }
        let text = |value: Option<u64>| value.map(|value| value.to_string());
        let first = flows.first();
        for (column, found) in [
            ("flows", Some(flows.len().to_string())),
            ("bytes", text(total(&flows, |flow| flow.src_bytes))),
            ("packets", text(total(&flows, |flow| flow.src_packets))),
            ("rev_bytes", text(total(&flows, |flow| flow.dst_bytes))),
            ("rev_packets", text(total(&flows, |flow| flow.dst_packets))),
            ("first_src", first.map(|flow| flow.src_ip.to_string())),
            ("first_dst", first.map(|flow| flow.dst_ip.to_string())),
            ("first_sport", text(first.and_then(|flow| flow.src_port).map(u64::from))),
            ("first_dport", text(first.and_then(|flow| flow.dst_port).map(u64::from))),
            ("first_proto", first.map(|flow| flow.proto.to_string())),
        ] {
            if found.as_deref().unwrap_or("-") != row[column] {
                differences.push(format!("{} {column}: {found:?}, not {}", row["capture"], row[column]));
            }
        }
    }
    assert!(!captures.is_empty() && differences.is_empty(), "{differences:#?}");
}

#[test]
fn every_log_is_read_without_a_bad_line() {
    for part in ["logs", "cases"] {
        let Some(directory) = corpus(part) else { return };
        let files = walkdir::WalkDir::new(directory).into_iter().map(|entry| entry.unwrap().into_path());
        let is_log = |path: &PathBuf| {
            let name = path.file_name().unwrap().to_string_lossy();
            path.is_file() && !name.starts_with("LICENSE") && name != "truth.json"
        };
        let logs: Vec<_> = files.filter(is_log).collect();
        assert!(!logs.is_empty());
        for path in logs {
            let (flows, report) = read(std::slice::from_ref(&path), true).unwrap();
            let declares_no_data = || std::fs::read_to_string(&path).is_ok_and(|text| text.contains("NODATA"));
            assert!((!flows.is_empty() && report.warnings.is_empty()) || declares_no_data(), "{path:?}: {report:?}");
        }
    }
}

#[test]
fn times_agree_with_nfdump_on_the_same_datagrams() {
    let Some((exporters, logs)) = corpus("exporters").zip(corpus("logs")) else { return };
    for (capture, log) in [("netflow5-mikrotik", "mikrotik-v5.json"), ("netflow-9-softflowd", "softflowd-v9.json")] {
        let files = captures(&exporters).into_iter().find(|(row, _)| row["capture"] == capture).unwrap().1;
        let spans = |files: &[PathBuf]| -> Vec<_> {
            read(files, true)
                .unwrap()
                .0
                .iter()
                .map(|flow| (flow.src_ip, flow.start.0 / 1000, flow.duration_micros))
                .collect()
        };
        assert_eq!(spans(&files), spans(&[logs.join("nfdump").join(log)]), "{capture}");
    }
}

#[test]
fn real_translations_and_firewall_events_are_resolved() {
    let Some(directory) = corpus("exporters") else { return };
    let both_ways = |capture: &str| {
        let files = captures(&directory).into_iter().find(|(row, _)| row["capture"] == capture).unwrap().1;
        [true, false].map(|as_sent| read(&files, as_sent).unwrap().0)
    };
    let answered = |flows: Vec<Flow>| {
        let mirrors = |one: &Flow, other: &Flow| {
            (one.src_ip, one.dst_ip, one.src_port) == (other.dst_ip, other.src_ip, other.dst_port)
        };
        flows.iter().filter(|one| flows.iter().any(|other| mirrors(one, other))).count()
    };
    let [as_sent, inside] = both_ways("ipfix-mikrotik-routeros-6-39-2").map(answered);
    assert!(inside > as_sent, "{inside} halves pair up, and {as_sent} did before");

    let [events, joined] = both_ways("netflow-9-cisco-asa-2");
    let mut connections: Vec<_> =
        events.iter().filter_map(|flow| Some((flow.src_port, flow.dst_bytes.get()?))).collect();
    connections.sort_unstable();
    connections.dedup();
    assert_eq!(total(&joined, |flow| flow.dst_bytes), Some(connections.iter().map(|(_, bytes)| bytes).sum()));
    assert!(joined.len() < events.len());
}
