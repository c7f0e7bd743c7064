//! Every benchmark, printed as the tables of docs/performance.md. Linux only.
//!
//! `make benchmark` runs them all, and `make benchmark ONLY="udp day"` some. `SPOOR_SEED` picks the simulated traffic.
//! They run the `spoor` that lies beside this program, or the one in `SPOOR_BINARY`, such as an earlier release.
#![expect(clippy::unwrap_used, clippy::panic, reason = "a benchmark that cannot set up should stop there")]

mod captures;
mod commands;
mod correlation;
mod decoding;
mod delivery;
mod detect;
mod environment;
mod exports;
mod flood;
mod formats;
mod intelligence;
#[cfg(feature = "kafka")]
mod kafka;
mod latency;
mod live;
mod malware;
mod output;
mod routes;
mod sender;
mod socket;
mod tenant;
mod traffic;
mod uploads;
mod usage;
mod worm;

/// As in `spoor`, for what is measured in this process.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Benchmark = (&'static str, fn());

const TABLES: [(&[&str], &[Benchmark]); 6] = [
    (
        &["Path", "Target", "Measured"],
        &[
            ("udp", live::udp),
            ("kafka", kafka),
            ("latency", latency::average_tenant),
            ("large", latency::largest_tenant),
            ("day", detect::day),
            ("corpus", detect::corpus),
            ("average", live::average_tenant),
            ("tiny", detect::tiny),
            ("malware", malware::measure),
        ],
    ),
    (&["Load", "Measured"], &[("flood", flood::spoofed_sources), ("growth", detect::growth), ("worm", worm::measure)]),
    (&["Format", "Ten rows, ms", "Million rows per CPU-second"], &[("formats", formats::read_each)]),
    (&["Command", "Small, ms", "Large, ms"], &[("commands", commands::run_each)]),
    (&["Request", "Small, ms", "Large, ms"], &[("routes", routes::request_each)]),
    (
        &["Part", "Measured"],
        &[
            ("decode", decoding::datagrams),
            ("socket", socket::compare),
            ("uploads", uploads::measure),
            ("delivery", delivery::drain_each),
            ("intelligence", intelligence::measure),
        ],
    ),
];

#[cfg(feature = "kafka")]
use kafka::goflow2 as kafka;

#[cfg(not(feature = "kafka"))]
fn kafka() {
    output::row(&["Kafka to graph", "500,000 flows/s", "Not measured: this build lacks the feature `kafka`"]);
}

fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).collect();
    let names: Vec<&str> = TABLES.iter().flat_map(|(_, benchmarks)| *benchmarks).map(|&(name, _)| name).collect();
    assert!(chosen.iter().all(|choice| names.contains(&choice.as_str())), "choose from: {}", names.join(" "));
    for (heads, benchmarks) in TABLES {
        let is_chosen = |(name, _): &&Benchmark| chosen.is_empty() || chosen.iter().any(|choice| choice == name);
        for (index, (_, benchmark)) in benchmarks.iter().filter(is_chosen).enumerate() {
            if index == 0 {
                println!("\n| {} |\n|{}", heads.join(" | "), "---|".repeat(heads.len()));
            }
            benchmark();
        }
    }
}
