//! The sidecar that tells nats-server when its Secret has changed.
//!
//! A request over NATS could do the same, but not once the certificate had expired, which is when it matters most.

use std::{path::Path, time::Duration};

use anyhow::Context as _;
use rustix::process::{Pid, Signal, kill_process};

use super::trust::{SERVER_CERTIFICATE_FILE, SERVER_TRUST_FILE};

#[derive(PartialEq)]
struct ServerFiles {
    trust: Vec<u8>,
    certificate: Vec<u8>,
}

pub async fn run(directory: &Path, pid_file: &Path) -> anyhow::Result<()> {
    let read = |name: &str| std::fs::read(directory.join(name)).with_context(|| format!("cannot read {name}"));
    // The server may have loaded an older certificate before this process started, so the first pass reloads.
    let mut loaded = ServerFiles { trust: read(SERVER_TRUST_FILE)?, certificate: Vec::new() };
    loop {
        tokio::time::sleep(Duration::from_secs(2)).await;
        let mounted = ServerFiles { trust: read(SERVER_TRUST_FILE)?, certificate: read(SERVER_CERTIFICATE_FILE)? };
        if mounted == loaded {
            continue;
        }
        // A server cannot change its operator while it runs. The kubelet starts it again.
        let signal = if mounted.trust == loaded.trust { Signal::HUP } else { Signal::TERM };
        match send(pid_file, signal) {
            Ok(()) => {
                tracing::info!(?signal, "told nats-server to load its Secret");
                loaded = mounted;
            }
            Err(error) => tracing::warn!(error = format!("{error:#}"), "cannot signal nats-server yet"),
        }
    }
}

fn send(pid_file: &Path, signal: Signal) -> anyhow::Result<()> {
    let pid: u32 = std::fs::read_to_string(pid_file)?.trim().parse()?;
    Ok(kill_process(Pid::from_raw(pid.try_into()?).context("the process id is zero")?, signal)?)
}
