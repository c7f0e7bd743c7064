//! Ingest's speed, in processor time, so that other work on the machine does not count. Linux only.
//!
//! `cargo bench --bench ingest [-- decode|logs|sort|socket]`. `socket` needs `nfcapd`, `nfdump` and a nats-server.
#![expect(clippy::unwrap_used, reason = "a benchmark that cannot set up should stop there")]

mod socket;
mod traffic;

use std::{hint::black_box, ops::ControlFlow};

use spoor_ingest::{
    Output, Records,
    datagrams::{Arrival, Decoder, DecoderOptions},
    files::{Files, ReadError},
    live::now,
    logs::{self, CsvWriter},
};
use spoor_types::Flow;

use self::traffic::{Export, flows};

/// User and system time of a process, with all its threads.
fn cpu_seconds(process: impl std::fmt::Display) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let times = stat.rsplit(')').next().unwrap().split_whitespace().skip(11).take(2);
    times.map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
}

/// Repeats `work`, which returns how many flows it made, for a second of processor time.
fn measure(name: &str, mut work: impl FnMut() -> usize) {
    let (start, mut count) = (cpu_seconds("self"), 0);
    while cpu_seconds("self") - start < 1.0 {
        count += work();
    }
    println!("{name:<24} {:>6.1} M flows per CPU-second", count as f64 / (cpu_seconds("self") - start) / 1e6);
}

fn decode() {
    for export in Export::ALL {
        let datagrams = export.datagrams(300_000);
        let mut decoder = Decoder::new(DecoderOptions { correct_clocks: true, ..Default::default() });
        let (arrival, mut flows) =
            (Arrival { from: ([192, 0, 2, 1], 2055).into(), time: now(), site: None }, Vec::new());
        let mut decode = |datagram: &Vec<u8>| {
            flows.clear();
            decoder.decode(datagram, arrival, &mut flows);
            black_box(&flows).len()
        };
        measure(&format!("decode {export:?}"), || datagrams.iter().map(&mut decode).sum());
    }
}

fn csv<W: std::io::Write>(count: usize, target: W) -> W {
    let mut writer = CsvWriter::new(target).unwrap();
    flows(count).for_each(|flow| writer.write(&flow).unwrap());
    writer.finish().unwrap()
}

fn read_logs() {
    const ROWS: usize = 300_000;
    for (name, text) in [
        ("Zeek TSV", traffic::zeek(ROWS, false)),
        ("plain CSV", csv(ROWS, Vec::new())),
        ("Zeek JSON", traffic::zeek(ROWS, true)),
    ] {
        measure(&format!("read {name}"), || {
            let mut discard = |records: &mut Records| {
                black_box(records);
                ControlFlow::Continue(())
            };
            let mut output = Output::new(&mut discard);
            logs::read(&text[..], &Default::default(), &mut output).unwrap();
            assert_eq!(output.finish().unwrap().flows, ROWS as u64);
            ROWS
        });
    }
}

/// A day of an average tenant, from a file to slices in event order.
fn sort() {
    const ROWS: usize = 17_000_000;
    let file = tempfile::NamedTempFile::new().unwrap();
    csv(ROWS, std::io::BufWriter::new(file.as_file()));
    std::fs::write("/proc/self/clear_refs", "5").unwrap();
    let (start, mut count) = (cpu_seconds("self"), 0);
    let take = |flows: &[Flow]| {
        count += flows.len();
        Ok::<_, ReadError>(())
    };
    Files::find(&[file.path()], Default::default()).unwrap().sort(|| {}).unwrap().0.for_each(take).unwrap();
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap().trim();
    println!("read and sort {count} rows: {:.1} CPU-seconds, at most {peak} of memory", cpu_seconds("self") - start);
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    // `cargo test --all-targets` runs this too, without the flag.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return;
    }
    let chosen: Vec<&String> = arguments[1..].iter().filter(|argument| !argument.starts_with('-')).collect();
    for (name, benchmark) in
        [("decode", decode as fn()), ("logs", read_logs), ("sort", sort), ("socket", socket::compare)]
    {
        if chosen.is_empty() || chosen.iter().any(|choice| *choice == name) {
            benchmark();
        }
    }
}
