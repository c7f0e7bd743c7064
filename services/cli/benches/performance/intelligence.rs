//! Threat intelligence at a million indicators, and the queue at 100,000 campaigns. All inputs are simulated.

use std::{
    fmt::Write,
    io,
    net::Ipv4Addr,
    time::{Instant, SystemTime},
};

use anyhow::{Result, ensure};
use spoor_correlation::{Hunter, Scope, Tokens, desk::DeskOptions};
use spoor_intel::{Indicators, Loader};
use spoor_model::Model;
use spoor_outbound::{Http, Policy, Reach, Tls};
use spoor_pipeline::{Live, Pipeline};
use spoor_simulator::{Export, Scenario};
use spoor_types::{DetectionSettings, Evidence, Finding, FindingKind, Flow, Host};

const INDICATORS: u32 = 1_000_000;
const CAMPAIGNS: u32 = 100_000;

/// Processor seconds of all threads, which other work on the machine disturbs less than it does the clock.
fn cpu<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let read = || {
        // Linux's user and system time, in hundredths of a second. Elsewhere the figures are NaN.
        let stat = std::fs::read_to_string("/proc/self/stat").unwrap_or_default();
        let field = |number| stat.split(' ').nth(number).and_then(|ticks| ticks.parse().ok()).unwrap_or(f64::NAN);
        (field(13) + field(14)) / 100.0
    };
    let (start, outcome) = (read(), work());
    (read() - start, outcome)
}

/// Six addresses, three domains and a hash in every ten: the STIX path, the MISP type and the value.
fn indicator(n: u32) -> (&'static str, &'static str, String) {
    let mixed = n.wrapping_mul(2_654_435_761);
    match n % 10 {
        0..6 => ("ipv4-addr:value", "ip-dst", Ipv4Addr::from_bits(mixed | 1 << 24).to_string()),
        6..9 => ("domain-name:value", "domain", format!("h{mixed:x}.example")),
        _ => ("file:hashes.'SHA-256'", "sha256", format!("{mixed:08x}").repeat(8)),
    }
}

fn load(format: &str) -> Result<Indicators> {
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
        }?;
    }
    items.pop();
    let document = match format {
        "list" => items,
        "MISP" => format!(r#"{{"Event":{{"uuid":"1","Attribute":[{items}]}}}}"#),
        _ => format!(r#"{{"type":"bundle","objects":[{items}]}}"#),
    };
    let mut loader = Loader::new(SystemTime::now().into(), 70);
    let (seconds, indicators) = cpu(|| loader.add(document.as_bytes()).map(|()| loader.finish()));
    println!("load 1,000,000 indicators, {format}, {} MB: {seconds:.2} s of CPU", document.len() / 1_000_000);
    let indicators = indicators?;
    ensure!(indicators.len() > 990_000, "only {} loaded", indicators.len());
    Ok(indicators)
}

fn detect(slices: &[Vec<Flow>], hunter: &Hunter) -> Result<(f64, Vec<Evidence>)> {
    let mut pipeline = Pipeline::new(DetectionSettings::default(), Model::shipped()?, "bench", None)?;
    pipeline.hunt_with(hunter.clone());
    let (seconds, outcome) =
        cpu(|| slices.iter().try_for_each(|flows| pipeline.observe(flows).map(drop)).and_then(|()| pipeline.finish()));
    outcome?;
    let evidence = pipeline.correlator().campaigns()?.into_iter().flat_map(|campaign| campaign.evidence);
    Ok((seconds, evidence.collect()))
}

fn queue(evidence: &[Evidence]) -> Result<()> {
    ensure!(!evidence.is_empty(), "the simulated intrusion was not found, so there is no evidence to copy");
    let state = tempfile::tempdir()?;
    let mut pipeline = Pipeline::new(DetectionSettings::default(), Model::shipped()?, "bench", Some(state.path()))?;
    let finding = |n: u32| {
        let [host, server] =
            [10, 11].map(|first| Host { site: 0, address: Ipv4Addr::from_bits(first << 24 | n).into() });
        let edge = Evidence { client: host, server, ..evidence[n as usize % evidence.len()].clone() };
        let (kind, time, score) = (FindingKind::Compromise, edge.time.plus_seconds(n.into()), (n % 90) as f32 / 100.0);
        Finding { id: format!("{n:024x}"), kind, time, host, score, evidence: vec![edge], pattern: Vec::new() }
    };
    for first in (0..CAMPAIGNS).step_by(5000) {
        pipeline.correlator_mut().apply(&(first..first + 5000).map(finding).collect::<Vec<_>>(), None)?;
    }
    ensure!(pipeline.correlator().counts()?.values().sum::<u64>() == u64::from(CAMPAIGNS));

    let reach = Reach { policy: Policy { allow: vec!["127.0.0.1".into()], ..Policy::default() }, ..Reach::default() };
    let http = Http::new(&reach, Tls::load(&reach, None, None)?, std::time::Duration::from_secs(60))?;
    Tokens::generate(state.path())?;
    let tokens = Tokens::load(&Default::default(), &reach, Some(state.path()))?;
    let token = std::fs::read_to_string(state.path().join(Scope::Read.file_name()))?;
    let (settings, intelligence) = Default::default();
    let options =
        DeskOptions { settings, reach, state: state.path().into(), intelligence, alerts: Box::new(io::sink()) };
    let (live, runtime) = (Live::start(pipeline, None, options)?, tokio::runtime::Runtime::new()?);
    let address = runtime.block_on(live.desk.serve(([127, 0, 0, 1], 0).into(), tokens))?;
    let form = [("sec-fetch-site", "same-origin")];
    let signed_in =
        http.send("POST", &format!("http://{address}/sign-in"), &form, &format!("token={}", token.trim()))?;
    let bearer = format!("Bearer {}", token.trim());
    let headers = [("authorization", bearer.as_str()), ("cookie", signed_in.header("set-cookie").unwrap_or_default())];
    for path in ["/api/v1/campaigns", "/api/v1/campaigns?cursor=32_0_0", "/api/v1/campaigns?limit=500", "/"] {
        let mut times = Vec::new();
        for _ in 0..101 {
            let start = Instant::now();
            let reply = http.send("GET", &format!("http://{address}{path}"), &headers, "")?;
            ensure!(reply.status == 200 && reply.body.len() > 10_000, "{path} answered {}", reply.status);
            times.push(start.elapsed());
        }
        times.sort();
        println!("100,000 campaigns, GET {path}: median {:.1?}, p95 {:.1?}", times[50], times[95]);
    }
    Ok(())
}

fn main() -> Result<()> {
    // `cargo test --all-targets` runs benchmarks too, without this argument.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let mut hunter = Hunter::default();
    for format in ["STIX", "MISP", "list"] {
        hunter.set_source("bench", load(format)?);
    }
    let mut slices = Vec::new();
    Scenario::LongIntrusion { workstations: 60, days: 7.0, export: Export::Log }.run(1).in_slices(|flows| {
        slices.push(flows.to_vec());
        anyhow::Ok(())
    })?;
    let (mut without, mut with, mut evidence) = (f64::MAX, f64::MAX, Vec::new());
    for _ in 0..3 {
        let seconds;
        (seconds, evidence) = detect(&slices, &Hunter::default())?;
        (without, with) = (without.min(seconds), with.min(detect(&slices, &hunter)?.0));
    }
    let (flows, percent) = (slices.iter().map(Vec::len).sum::<usize>(), 100.0 * (with / without - 1.0));
    println!(
        "detect on {flows} flows, best of 3: {without:.2} s of CPU, {with:.2} s with the indicators ({percent:+.1}%)"
    );
    queue(&evidence)
}
