//! `spoor completions`

use std::io::{self, Write};

use clap::CommandFactory;

#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(Args { shell }: Args) -> anyhow::Result<()> {
    // The generator panics on an error in writing.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut crate::Cli::command(), "spoor", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
