//! One file for each subcommand.

mod flows;
mod replay;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print decoded records as JSON lines, before joining or scaling.
    Flows(flows::Args),
    /// Send files to a collector as bidirectional IPFIX, in order of time.
    Replay(replay::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Flows(args) => flows::run(args),
            Self::Replay(args) => replay::run(args),
        }
    }
}
