//! `spoor backup` and `spoor restore`

use std::io::{self, IsTerminal};

use anyhow::ensure;
use spoor_process::StateOptions;

#[derive(clap::Args)]
pub struct RestoreArgs {
    #[command(flatten)]
    directory: StateOptions,
    /// Discard what the directory holds in place of the backup's files.
    #[arg(long)]
    replace: bool,
}

pub fn back_up(StateOptions { state }: StateOptions) -> anyhow::Result<()> {
    ensure!(!io::stdout().is_terminal(), "the backup goes to standard output; add `> FILE`");
    // Not as an I/O error, since a reader that leaves early has no backup.
    let damage = spoor_pipeline::back_up(&state, io::stdout().lock()).map_err(|error| anyhow::anyhow!("{error:#}"))?;
    if let Some(damage) = damage {
        eprintln!("spoor: warning: {damage}");
    }
    Ok(())
}

pub fn restore(RestoreArgs { directory, replace }: RestoreArgs) -> anyhow::Result<()> {
    ensure!(!io::stdin().is_terminal(), "the backup comes from standard input; add `< FILE`");
    let names = spoor_pipeline::restore(&directory.state, io::stdin().lock(), replace)?;
    eprintln!("spoor: restored {} in {}", names.join(" and "), directory.state.display());
    Ok(())
}
