//! The ingest process and nfcapd, sent the same datagrams at the same pace, one after the other.

use std::{
    net::{SocketAddr, UdpSocket},
    process::{Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use crate::{
    exports::Export,
    output::row,
    tenant::{Tenant, free_address},
    usage::{Running, cpu_seconds},
};

const FLOWS: usize = 3_000_000;
const FLOWS_PER_SECOND: [usize; 2] = [300_000, 1_000_000];

/// Flows that were stored, and the collector's processor time.
struct Outcome(u64, f64);

pub fn compare() {
    for (export, pace) in Export::ALL.into_iter().flat_map(|export| FLOWS_PER_SECOND.map(|pace| (export, pace))) {
        let datagrams = export.datagrams(FLOWS);
        let send = |to: SocketAddr| {
            let interval = Duration::from_secs(1) * export.flows_in_datagram() as u32 / pace as u32;
            let (socket, start) = (UdpSocket::bind("127.0.0.1:0").unwrap(), Instant::now());
            for (datagram, index) in datagrams.iter().zip(0..) {
                sleep((interval * index).saturating_sub(start.elapsed()));
                socket.send_to(datagram, to).unwrap();
            }
            sleep(Duration::from_secs(1));
        };
        let describe = |Outcome(flows, seconds)| {
            format!("{:.1} M ({:.0}% stored)", flows as f64 / seconds / 1e6, 100.0 * flows as f64 / FLOWS as f64)
        };
        let theirs = nfcapd(send).map_or("is not installed".to_owned(), describe);
        let measured = format!("Flows per CPU-second: {}; nfcapd {theirs}", describe(spoor(send)));
        row(&[&format!("The ingest process on {} at {pace} flows/s", export.name()), &measured]);
    }
}

/// Counts only what JetStream has acknowledged.
fn spoor(send: impl Fn(SocketAddr)) -> Outcome {
    let mut tenant = Tenant::empty();
    tenant.launch("ingest", "{}");
    let before = tenant.cpu_seconds()["ingest"];
    send(tenant.collector);
    Outcome(tenant.report("ingest").ingest.unwrap().flows, tenant.cpu_seconds()["ingest"] - before)
}

/// Without compression, which is its default and its fastest, and with the socket buffer that Spoor asks for.
fn nfcapd(send: impl Fn(SocketAddr)) -> Option<Outcome> {
    let (directory, udp) = (tempfile::tempdir().unwrap(), free_address());
    let mut command = Command::new("nfcapd");
    command.args(["-b", "127.0.0.1", "-p", &udp.port().to_string(), "-B", "33554432", "-w"]).arg(directory.path());
    let collector = Running(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()?);
    sleep(Duration::from_secs(1));
    let before = cpu_seconds(collector.0.id());
    send(udp);
    let seconds = cpu_seconds(collector.0.id()) - before;
    collector.stop();
    let summary = Command::new("nfdump").arg("-I").arg("-R").arg(directory.path()).output().unwrap().stdout;
    let flows = String::from_utf8(summary).unwrap().lines().find_map(|line| line.strip_prefix("Flows: ")?.parse().ok());
    Some(Outcome(flows.unwrap(), seconds))
}
