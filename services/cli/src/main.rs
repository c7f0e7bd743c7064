//! The `spoor` command: arguments and wiring only.

use std::{io, process::ExitCode};

use clap::Parser;

/// Stands in for the standard macro, which panics when standard error is a closed pipe or a full disk, and would make
/// a service wait for a stalled reader.
macro_rules! eprintln {
    ($($message:tt)*) => {
        spoor_process::Stderr::print_line(format_args!($($message)*))
    };
}

mod cases;
mod commands;
mod config;
mod console;
mod demo_malware;
mod detection;
mod host_selection;
mod input;
mod malware;
mod progress;
mod remembered;
mod signals;
mod single_candle_thread;
mod table;
mod tenants;

/// The model allocates a matrix for each operation, and the C library returns those to the kernel each time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Finds multi-stage intrusions in network flow records.
#[derive(Parser)]
#[command(name = "spoor", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    let code = match Cli::parse().command.run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if reader_left(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("spoor: {}", with_causes(&error));
            ExitCode::FAILURE
        }
    };
    _ = io::Write::flush(&mut spoor_process::Stderr);
    code
}

/// Many errors quote their cause already.
fn with_causes(error: &anyhow::Error) -> String {
    let add = |told: String, cause: String| if told.ends_with(&cause) { told } else { format!("{told}: {cause}") };
    error.chain().map(ToString::to_string).reduce(add).unwrap_or_default()
}

/// `spoor flows FILE | head` is not a failure.
fn reader_left(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
