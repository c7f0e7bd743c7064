//! Threat intelligence at a million made-up indicators.

use std::{fmt::Write, net::Ipv4Addr, time::SystemTime};

use spoor_correlator::Hunter;
use spoor_intel::{Indicators, Loader};
use spoor_model::Model;
use spoor_pipeline::Pipeline;
use spoor_settings::DetectionSettings;
use spoor_simulator::{Export, Scenario, Simulation};

use crate::{output::row, traffic::seed, usage::cpu};

const INDICATORS: u32 = 1_000_000;

/// Six addresses, three domains and a hash in every ten: the STIX path, the MISP type and the value.
fn indicator(n: u32) -> (&'static str, &'static str, String) {
    let mixed = n.wrapping_mul(2_654_435_761);
    match n % 10 {
        0..6 => ("ipv4-addr:value", "ip-dst", Ipv4Addr::from_bits(mixed | 1 << 24).to_string()),
        6..9 => ("domain-name:value", "domain", format!("h{mixed:x}.example")),
        _ => ("file:hashes.'SHA-256'", "sha256", format!("{mixed:08x}").repeat(8)),
    }
}

fn load(format: &str) -> Indicators {
    let mut items = String::new();
    for n in 0..INDICATORS {
        let ((path, kind, value), time) = (indicator(n), "2026-01-01T00:00:00.000Z");
        match format {
            "list" => writeln!(items, "{value}"),
            "MISP" => write!(
                items,
                r#"{{"uuid":"{n:036}","type":"{kind}","category":"Network activity","to_ids":true,"value":"{value}"}},"#
            ),
            _ => write!(
                items,
                r#"{{"type":"indicator","spec_version":"2.1","id":"indicator--{n:036}","created":"{time}","modified":"{time}","valid_from":"{time}","pattern_type":"stix","pattern":"[{path} = '{value}']"}},"#
            ),
        }
        .unwrap();
    }
    items.pop();
    let document = match format {
        "list" => items,
        "MISP" => format!(r#"{{"Event":{{"uuid":"1","Attribute":[{items}]}}}}"#),
        _ => format!(r#"{{"type":"bundle","objects":[{items}]}}"#),
    };
    let mut loader = Loader::new(SystemTime::now().into(), 70);
    let (seconds, indicators) = cpu(|| loader.add(document.as_bytes()).map(|()| loader.finish()));
    let indicators = indicators.unwrap();
    assert!(indicators.len() > 990_000, "only {} loaded", indicators.len());
    row(&[&format!("Loading a million indicators, {format}"), &format!("{seconds:.1} CPU-seconds")]);
    indicators
}

fn detect(simulation: &Simulation, hunter: &Hunter) -> f64 {
    let mut pipeline = Pipeline::new(DetectionSettings::default(), Model::shipped().unwrap(), "bench", None).unwrap();
    pipeline.hunt_with(hunter.clone());
    cpu(|| simulation.in_slices(|flows| pipeline.observe(flows).map(drop)).and_then(|()| pipeline.finish()).unwrap()).0
}

pub fn measure() {
    let mut hunter = Hunter::default();
    for format in ["STIX", "MISP", "list"] {
        hunter.set_source("bench", load(format));
    }
    let simulation = Scenario::LongIntrusion { workstations: 300, days: 7.0, export: Export::Log }.run(seed());
    let (mut without, mut with) = (f64::MAX, f64::MAX);
    for _ in 0..3 {
        without = without.min(detect(&simulation, &Hunter::default()));
        with = with.min(detect(&simulation, &hunter));
    }
    let measured = format!("{:+.1}% of {without:.1} CPU-seconds, best of three", 100.0 * (with / without - 1.0));
    row(&["Detecting with those indicators", &measured]);
}
