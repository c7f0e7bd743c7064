//! The `spoor-operator` command.

use std::{io::Write, path::PathBuf, process::ExitCode};

use clap::Parser;
use spoor_operator::{config::Config, controller, generate, nats::reloader};
use spoor_process::{ProcessOptions, Stderr};

/// Runs a private Spoor detector for each TenantDetector on Kubernetes.
#[derive(Parser)]
#[command(name = "spoor-operator", version)]
enum Command {
    /// Reconcile TenantDetectors.
    Run {
        #[command(flatten)]
        process: ProcessOptions,
        /// The installation's settings, as the chart renders them.
        #[arg(long, env = "SPOOR_OPERATOR_CONFIG", value_name = "JSON", hide_env_values = true)]
        config: String,
        /// This replica's name in the leader election.
        #[arg(long, env = "SPOOR_POD_NAME")]
        identity: String,
    },
    /// Run beside nats-server, and make it load its certificate again whenever that changes.
    ReloadNats {
        #[command(flatten)]
        process: ProcessOptions,
        /// Where the server's Secret is mounted.
        #[arg(long, value_name = "DIR")]
        directory: PathBuf,
        /// The file in which the server writes its process id.
        #[arg(long, value_name = "FILE")]
        pid_file: PathBuf,
    },
    /// Write the CRD, the chart's values schema and the API reference.
    Generate {
        /// The root of the repository.
        root: PathBuf,
        /// Write nothing, and fail if a file is out of date.
        #[arg(long)]
        check: bool,
    },
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Run { process, config, identity } => spoor_process::run("operator", &process, async |context| {
            controller::run(Config::parse(&config)?, identity, context).await
        }),
        Command::ReloadNats { process, directory, pid_file } => {
            spoor_process::run("reloader", &process, async |context| {
                context.shutdown.run_until_cancelled(reloader::run(&directory, &pid_file)).await.unwrap_or(Ok(()))
            })
        }
        Command::Generate { root, check } => generate::run(&root, check),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            Stderr::print_line(format_args!("spoor-operator: {error:#}"));
            _ = Stderr.flush();
            ExitCode::FAILURE
        }
    }
}
