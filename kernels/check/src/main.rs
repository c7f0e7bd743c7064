//! Checks the back ends against a reference, and times them. Results are lines of text or JSON on standard output.

mod incremental;
mod limits;
mod models;
mod operations;
mod parity;
mod reference;
mod spills;
mod timing;

use clap::Parser;
use spoor_kernels::cpu::{Cpu, Precision};

/// The same as in `spoor`.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(about)]
enum Command {
    /// Compile the CUDA kernels for A100 and H100, and fail if any spills a register. It needs NVRTC, and no GPU.
    Compile,
    /// Compare each operation, and the whole model, with a plain reference.
    Parity(parity::Args),
    /// Time one shape.
    Time(timing::Args),
    /// Time updates of a few hosts against a pass over all of them.
    Incremental(incremental::Args),
    /// Measure the processor's arithmetic and its memory's speed.
    Limits {
        #[arg(long, default_value = "f32")]
        backend: Choice,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Choice {
    F32,
    Bf16,
    Cuda,
}

impl Choice {
    fn cpu(self) -> anyhow::Result<Cpu> {
        match self {
            Self::F32 => Ok(Cpu::default()),
            Self::Bf16 => Cpu::with_precision(Precision::Bf16).ok_or(anyhow::anyhow!("this processor has no bf16")),
            Self::Cuda => anyhow::bail!("this is for the CPU only"),
        }
    }
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Compile => spills::run(),
        Command::Parity(args) => parity::run(&args),
        Command::Time(args) => timing::run(&args),
        Command::Incremental(args) => incremental::run(&args),
        Command::Limits { backend } => {
            limits::run(backend.cpu()?);
            Ok(())
        }
    }
}
