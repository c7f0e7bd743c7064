use std::{net::SocketAddr, path::Path};

use clap::Parser;
use spoor_bus::{
    Bus, FlowMessage, Reader, Role, layout,
    testing::{NatsServer, eventually},
};
use spoor_ingest::{live::Health, service};
use spoor_process::{Context, report::IngestReport};
use spoor_records::{Count, Flow, Observation, Orientation, Time};
use tokio::task::JoinHandle;

#[derive(Parser)]
pub struct Arguments<T: clap::Args> {
    #[command(flatten)]
    pub options: T,
}

pub struct Ingest {
    context: Context,
    task: JoinHandle<anyhow::Result<()>>,
}

impl Ingest {
    pub async fn start(nats: &NatsServer, settings: &str) -> Self {
        Self::start_with(nats, settings, Path::new("."), &[]).await
    }

    pub async fn start_with(nats: &NatsServer, settings: &str, secrets: &Path, more: &[&str]) -> Self {
        let words = ["ingest", "--udp", "127.0.0.1:0", "--settings", settings, "--secrets", secrets.to_str().unwrap()];
        let options: service::Options = Arguments::parse_from(words.iter().chain(more)).options;
        let context = Context::default();
        let task = tokio::spawn(service::run(service::Options { bus: nats.options(), ..options }, context.clone()));
        eventually("ingest has started", async || (context.monitor.is_ready() || task.is_finished()).then_some(()))
            .await;
        assert!(!task.is_finished(), "{:?}", task.await);
        Self { context, task }
    }

    pub fn report(&self) -> IngestReport {
        self.context.monitor.report().ingest.unwrap()
    }

    pub fn health(&self) -> Health {
        serde_json::from_value(self.report().detail).unwrap()
    }

    pub fn udp(&self) -> SocketAddr {
        self.health().sockets[0].address
    }

    pub async fn silent_because(&self, reason: &str) -> String {
        let silence = async || self.report().silence.filter(|silence| silence.reason == reason);
        eventually(reason, silence).await.message
    }

    pub async fn stop(self) {
        self.context.shutdown.cancel();
        self.task.await.unwrap().unwrap();
    }
}

pub struct Stream(Reader);

impl Stream {
    pub async fn open(nats: &NatsServer) -> Self {
        Self(Bus::connect(&nats.options(), Role::Graph).await.unwrap().read(layout::FLOWS, None))
    }

    pub async fn next(&mut self) -> Observation<'static> {
        let delivery = eventually("a message is in the stream", async || self.0.next().await).await;
        match FlowMessage::decode(&delivery).unwrap() {
            FlowMessage::Observation(observation) => observation,
            FlowMessage::Verdict(_) => unreachable!("ingest sends no verdicts"),
        }
    }

    /// Reads on until at least this many flows have come.
    pub async fn flows(&mut self, count: usize) -> Vec<Flow> {
        let mut all = Vec::new();
        let enough = async || {
            if let Observation::Flows(flows) = self.next().await {
                all.extend(flows.iter());
            }
            (all.len() >= count).then_some(())
        };
        tokio::time::timeout(std::time::Duration::from_secs(120), repeat(enough)).await.unwrap();
        all
    }
}

async fn repeat(mut step: impl AsyncFnMut() -> Option<()>) {
    while step().await.is_none() {}
}

pub const TRUSTING: &str = r#"{"trustTimestamps": true}"#;

/// Flows of 2024, one each second, each with its number in `src_bytes`.
pub fn numbered(numbers: std::ops::Range<u64>) -> Vec<Flow> {
    let flow = |number: u64| Flow {
        start: Time(0).plus_seconds(1_704_067_200 + number as i64),
        duration_micros: Count::new(1500),
        proto: 17,
        src_ip: [10, 0, 0, 1].into(),
        src_port: Some(40_000),
        dst_ip: [192, 0, 2, 1].into(),
        dst_port: Some(53),
        src_bytes: Count::new(number),
        dst_bytes: Count::new(80),
        orientation: Orientation::SourceIsClient,
        ..Flow::EMPTY
    };
    numbers.map(flow).collect()
}

pub const TOKEN: &str = "0123456789abcdef-test";

/// A directory of Secrets: `web/token`, and `web/certificate` with `web/key` for `localhost`.
pub fn secrets() -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned(), "127.0.0.1".to_owned()]).unwrap();
    std::fs::create_dir(directory.path().join("web")).unwrap();
    for (name, value) in [
        ("token", format!("{TOKEN}\nthe-next-token-in-rotation\n")),
        ("certificate", identity.cert.pem()),
        ("key", identity.signing_key.serialize_pem()),
    ] {
        std::fs::write(directory.path().join("web").join(name), value).unwrap();
    }
    directory
}

pub fn secret(key: &str) -> serde_json::Value {
    serde_json::json!({"secretName": "web", "key": key})
}

impl Ingest {
    pub async fn start_http(nats: &NatsServer, secrets: &Path, tls: bool, trust_timestamps: bool) -> Self {
        let tls = tls.then(|| serde_json::json!({"certificate": secret("certificate"), "key": secret("key")}));
        let settings =
            serde_json::json!({"trustTimestamps": trust_timestamps, "http": {"token": secret("token"), "tls": tls}});
        Self::start_with(nats, &settings.to_string(), secrets, &["--http", "127.0.0.1:0"]).await
    }

    pub fn http(&self) -> SocketAddr {
        self.report().detail["http"].as_str().unwrap().parse().unwrap()
    }
}

pub fn json_lines(flows: &[Flow]) -> Vec<u8> {
    let mut text = Vec::new();
    flows.iter().for_each(|flow| spoor_formats::logs::write_json_line(&mut text, flow).unwrap());
    text
}
