//! `spoor serve`: one service in a process of its own.

use std::{path::PathBuf, thread, time::Duration};

use spoor_engine::Engine;
use spoor_model::Model;
use spoor_process::{ProcessOptions, run};

use crate::detection::load_model;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    service: Service,
}

#[derive(clap::Subcommand)]
enum Service {
    /// Collect flows: exporters' datagrams in, batches to NATS out.
    Ingest {
        #[command(flatten)]
        process: ProcessOptions,
        #[command(flatten)]
        options: spoor_ingest::service::Options,
    },
    /// Keep the host graph: flows from NATS in, findings to NATS out.
    Graph {
        #[command(flatten)]
        process: ProcessOptions,
        #[command(flatten)]
        weights: Weights,
        #[command(flatten)]
        options: spoor_graph::Options,
    },
    /// Run the model for the graph service, over gRPC.
    Inference {
        #[command(flatten)]
        process: ProcessOptions,
        #[command(flatten)]
        weights: Weights,
        #[command(flatten)]
        options: spoor_inference::Options,
    },
    /// Join findings from NATS into campaigns, and print each alert as a line of JSON.
    Correlation {
        #[command(flatten)]
        process: ProcessOptions,
        #[command(flatten)]
        options: spoor_correlation::service::Options,
    },
}

#[derive(clap::Args)]
struct Weights {
    /// A weight file to use instead of the built-in one. The graph and inference services need the same.
    #[arg(long, env = "SPOOR_MODEL", value_name = "FILE")]
    model: Option<PathBuf>,
    /// Refuse to start unless the weights have this digest.
    #[arg(long, env = "SPOOR_MODEL_DIGEST", value_name = "sha256:HEX")]
    model_digest: Option<String>,
}

impl Weights {
    fn load(&self) -> anyhow::Result<Model> {
        let model = load_model(self.model.as_deref())?;
        let digest = &model.card().digest;
        if let Some(expected) = self.model_digest.as_ref().filter(|expected| *expected != digest) {
            anyhow::bail!("the weights have the digest {digest}, and not {expected}");
        }
        Ok(model)
    }
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<()> {
        match self.service {
            Service::Ingest { process, options } => {
                run("ingest", &process, |context| spoor_ingest::service::run(options, context))
            }
            Service::Graph { process, weights, options } => {
                let card = weights.load()?.card().clone();
                thread::Builder::new().spawn(return_free_memory)?;
                let load_model = move || weights.load().map(Engine::new);
                run("graph", &process, |context| spoor_graph::run(options, card, load_model, context))
            }
            Service::Inference { process, weights, options } => {
                let model = weights.load()?;
                run("inference", &process, |context| spoor_inference::run(options, model, context))
            }
            Service::Correlation { process, options } => run("correlation", &process, |context| {
                spoor_correlation::service::run(options, std::io::stdout(), context)
            }),
        }
    }
}

/// The allocator keeps what a growing graph's tables leave behind, and a pod's limit counts that too.
fn return_free_memory() {
    loop {
        thread::sleep(Duration::from_millis(500));
        mimalloc::collect(true);
    }
}
