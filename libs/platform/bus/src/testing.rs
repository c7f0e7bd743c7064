//! A real nats-server for tests.
#![expect(clippy::expect_used, clippy::panic, reason = "a test that cannot set up should stop there")]

use std::{
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use tempfile::TempDir;

use crate::connection::BusOptions;

/// Listens on a free loopback port with JetStream on, until it is dropped.
pub struct NatsServer {
    directory: TempDir,
    child: Child,
    port: String,
}

impl NatsServer {
    /// Runs the program that `SPOOR_NATS_SERVER` names, or else the `nats-server` on the `PATH`.
    pub fn start() -> Self {
        Self::with_config("")
    }

    pub fn with_config(config: &str) -> Self {
        let directory = TempDir::new().expect("a temporary directory");
        std::fs::write(directory.path().join("nats.conf"), format!("jetstream {{ store_dir: store }}\n{config}"))
            .expect("a configuration file");
        let (child, port) = launch(&directory, "-1");
        Self { directory, child, port }
    }

    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    /// Options that also create the streams.
    pub fn options(&self) -> BusOptions {
        BusOptions { nats_url: self.url(), create_streams: Some(1), ..Default::default() }
    }

    pub fn kill(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).expect("nats-server ends");
    }

    /// Kills the server if it still runs, and starts it on the same port with the same data.
    pub fn restart(&mut self) {
        self.kill();
        self.child = launch(&self.directory, &self.port).0;
    }

    /// As [`Self::restart`], with no streams.
    pub fn restart_empty(&mut self) {
        self.kill();
        std::fs::remove_dir_all(self.directory.path().join("store")).expect("the store is removed");
        self.restart();
    }
}

impl Drop for NatsServer {
    fn drop(&mut self) {
        self.kill();
    }
}

fn launch(directory: &TempDir, port: &str) -> (Child, String) {
    let program = std::env::var_os("SPOOR_NATS_SERVER").unwrap_or_else(|| "nats-server".into());
    let mut child = Command::new(program)
        .args(["-c", "nats.conf", "-a", "127.0.0.1", "-p", port, "-l", "log", "--ports_file_dir", "."])
        .current_dir(directory)
        .stdin(Stdio::null())
        .spawn()
        .expect("nats-server 2.10 or newer: `make test-services` installs one, or name yours in SPOOR_NATS_SERVER");
    let ports_file = directory.path().join(format!("nats-server_{}.ports", child.id()));
    let listening = || {
        let ports: serde_json::Value = serde_json::from_slice(&std::fs::read(&ports_file).ok()?).ok()?;
        Some(ports["nats"][0].as_str()?.rsplit(':').next()?.to_owned())
    };
    let deadline = Instant::now() + Duration::from_secs(60);
    while Instant::now() < deadline && matches!(child.try_wait(), Ok(None)) {
        if let Some(port) = listening() {
            return (child, port);
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    child.kill().and_then(|()| child.wait()).ok();
    panic!("nats-server did not start: {:?}", std::fs::read_to_string(directory.path().join("log")));
}

/// Waits, for up to two minutes, until the check gives a value.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(value) = check().await {
            return value;
        }
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
