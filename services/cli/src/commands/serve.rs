//! `spoor serve`: one service in a process of its own.

use spoor_runtime::{ProcessOptions, run};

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
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<()> {
        match self.service {
            Service::Ingest { process, options } => {
                run("ingest", &process, |context| spoor_ingest::service::run(options, context))
            }
        }
    }
}
