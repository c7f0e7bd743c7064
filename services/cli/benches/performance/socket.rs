//! The ingest process and nfcapd, sent the same datagrams at the same pace, one after the other.

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpListener, TcpStream, UdpSocket},
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use spoor_runtime::{report::Report, testing::NatsServer};

use crate::{cpu_seconds, traffic::Export};

const FLOWS: usize = 3_000_000;
const FLOWS_PER_SECOND: [usize; 2] = [300_000, 1_000_000];

/// Flows that were stored, and the collector's processor time while they came.
struct Outcome(u64, f64);

pub fn compare() {
    for export in Export::ALL {
        let datagrams = export.datagrams(FLOWS);
        for pace in FLOWS_PER_SECOND {
            let send = |collector: &Child, to: SocketAddr| {
                let (socket, interval) = (
                    UdpSocket::bind("127.0.0.1:0").unwrap(),
                    Duration::from_secs(1) * export.flows_in_datagram() as u32 / pace as u32,
                );
                let (before, start) = (cpu_seconds(collector.id()), Instant::now());
                for (datagram, index) in datagrams.iter().zip(0..) {
                    sleep((interval * index).saturating_sub(start.elapsed()));
                    socket.send_to(datagram, to).unwrap();
                }
                sleep(Duration::from_secs(1));
                cpu_seconds(collector.id()) - before
            };
            let [ours, theirs] = [spoor(send), nfcapd(send)]
                .map(|Outcome(flows, seconds)| (flows as f64 / seconds / 1e6, 100.0 * flows as f64 / FLOWS as f64));
            println!(
                "{export:?} at {pace}/s: spoor {:.1} M flows per CPU-second ({:.1}% stored), nfcapd {:.1} M ({:.1}%): {:.1} times",
                ours.0,
                ours.1,
                theirs.0,
                theirs.1,
                ours.0 / theirs.0
            );
        }
    }
}

fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

fn stop(mut child: Child) {
    Command::new("sh").args(["-c", r#"kill "$0""#, &child.id().to_string()]).status().unwrap();
    child.wait().unwrap();
}

/// Counts only what JetStream has acknowledged.
fn spoor(send: impl Fn(&Child, SocketAddr) -> f64) -> Outcome {
    let (nats, udp, monitor) = (NatsServer::start(), free_address(), free_address());
    let mut command = Command::new(env!("CARGO_BIN_EXE_spoor"));
    command.args(["serve", "ingest", "--create-streams", "--log-level=error", "--nats-url", &nats.url()]);
    let child = command.args([format!("--udp={udp}"), format!("--monitor={monitor}")]).spawn().unwrap();
    let stored = || {
        let (mut connection, mut answer) = (TcpStream::connect(monitor).ok()?, String::new());
        connection
            .write_all(b"GET /status HTTP/1.0\r\n\r\n")
            .and_then(|()| connection.read_to_string(&mut answer))
            .ok()?;
        Some(serde_json::from_str::<Report>(answer.split_once("\r\n\r\n")?.1).ok()?.ingest?.flows)
    };
    while stored().is_none() {
        sleep(Duration::from_millis(50));
    }
    let seconds = send(&child, udp);
    let flows = stored().unwrap();
    stop(child);
    Outcome(flows, seconds)
}

/// Without compression, which is its default and its fastest, and with the socket buffer that Spoor asks for.
fn nfcapd(send: impl Fn(&Child, SocketAddr) -> f64) -> Outcome {
    let (directory, udp) = (tempfile::tempdir().unwrap(), free_address());
    let mut command = Command::new("nfcapd");
    command.args(["-b", "127.0.0.1", "-p", &udp.port().to_string(), "-B", "33554432", "-w"]).arg(directory.path());
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    sleep(Duration::from_secs(1));
    let seconds = send(&child, udp);
    stop(child);
    let summary = Command::new("nfdump").arg("-I").arg("-R").arg(directory.path()).output().unwrap().stdout;
    let flows = String::from_utf8(summary).unwrap().lines().find_map(|line| line.strip_prefix("Flows: ")?.parse().ok());
    Outcome(flows.unwrap(), seconds)
}
