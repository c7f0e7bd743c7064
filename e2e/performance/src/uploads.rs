//! The three ways into the HTTP input: a log shipper, the forwarder and a backfill. Each is timed to the graph.

use std::{fs, time::Instant};

use serde_json::json;
use spoor_formats::logs::CsvWriter;
use spoor_records::{Flow, Time};
use spoor_simulator::Export;

use crate::{
    live::{at_work, drain},
    output::row,
    sender::Sender,
    tenant::{TRUSTING, Tenant, free_address, http, wait_until_ready},
    traffic::{AVERAGE_HOSTS, ending_at, endless, office, write_csv},
    usage::{Running, cpu_seconds, median_milliseconds, run, spoor},
};

const TOKEN: &str = "a-token-for-the-benchmark";

/// Gives the tenant an HTTP input, and returns the command of a forwarder that sends to it.
fn open(tenant: &mut Tenant) -> std::process::Command {
    let secret = tenant.state.path().join("web");
    fs::create_dir(&secret).and_then(|()| fs::write(secret.join("token"), TOKEN)).unwrap();
    tenant.stop("ingest");
    let settings = json!({"trustTimestamps": true, "http": {"token": {"secretName": "web", "key": "token"}}});
    tenant.launch("ingest", &settings.to_string());
    let mut forward = spoor(&["forward", "--log-level=error", "--token-file=web/token"]);
    forward.arg(format!("--to=http://{}", tenant.http)).current_dir(&tenant.state);
    forward
}

pub fn measure() {
    let (mut tenant, flows) = at_work(Export::Log);
    let (mut forward, mut flows) = (open(&mut tenant), endless(&flows));
    let (mut sent, mut now, agent) = (tenant.sender.sent, tenant.sender.event_time, http());

    let [small, large] = [10, 100_000].map(|rows| {
        median_milliseconds(|| {
            let mut body = Vec::new();
            let mut writer = CsvWriter::new(&mut body).unwrap();
            now = Time(now.0 + 1000);
            flows.by_ref().take(rows).for_each(|flow| writer.write(&ending_at(flow, now)).unwrap());
            writer.finish().unwrap();
            let (request, start) = (agent.post(format!("http://{}/v1/logs", tenant.http)), Instant::now());
            assert_eq!(request.header("authorization", format!("Bearer {TOKEN}")).send(&body).unwrap().status(), 200);
            let seconds = start.elapsed().as_secs_f64();
            sent += rows as u64;
            assert_eq!(drain(&tenant, sent).0, sent);
            seconds
        })
    });
    row(&["`POST /v1/logs` with CSV, until it is stored", &format!("{small} ms for ten rows, {large} ms for 100,000")]);

    let (udp, monitor, rate, seconds) = (free_address(), free_address(), 500_000, 10);
    forward.args([format!("--udp={udp}"), format!("--monitor={monitor}"), format!("--settings={TRUSTING}")]);
    let forwarder = Running(forward.spawn().unwrap());
    wait_until_ready(monitor);
    let mut exporter = Sender::new(udp);
    exporter.event_time = now;
    exporter.stream(flows, rate, seconds, |_| {});
    let (stopped, (seen, finished)) = (Instant::now(), drain(&tenant, sent + exporter.sent));
    let measured = format!(
        "{} lost, the graph {:.1} s behind at the end, {:.0}% of a core",
        sent + exporter.sent - seen,
        (finished - stopped).as_secs_f64(),
        100.0 * cpu_seconds(forwarder.0.id()) / seconds as f64,
    );
    row(&[&format!("`spoor forward` at {rate} flows/s for {seconds} s"), &measured]);
    drop((forwarder, tenant));
    backfill();
}

fn backfill() {
    let (mut tenant, flows) =
        (Tenant::start(), office(AVERAGE_HOSTS, 0.0, 24.0, Export::Log).flows().collect::<Vec<Flow>>());
    write_csv(&tenant.state.path().join("old.csv"), flows.iter().copied());
    let (mut forward, start) = (open(&mut tenant), Instant::now());
    run(forward.args(["--backfill", "old.csv"]));
    let (seen, finished) = drain(&tenant, flows.len() as u64);
    assert_eq!(seen, flows.len() as u64);
    let rate = seen as f64 / (finished - start).as_secs_f64();
    row(&["`spoor forward --backfill`, which paces itself", &format!("{:.0},000 flows/s", rate / 1000.0)]);
}
