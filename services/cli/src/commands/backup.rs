//! `spoor backup` and `spoor restore`

use std::{
    fs::{File, Permissions},
    io::{self, IsTerminal},
    os::{fd::AsFd, unix::fs::PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use spoor_files::Replacement;
use spoor_process::StateOptions;

#[derive(clap::Args)]
pub struct BackupArgs {
    #[command(flatten)]
    directory: StateOptions,
    /// The file to write. An earlier one is replaced only by a whole backup. [default: standard output]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    #[command(flatten)]
    directory: StateOptions,
    /// Discard what the directory holds in place of the backup's files.
    #[arg(long)]
    replace: bool,
}

pub fn back_up(BackupArgs { directory, output }: BackupArgs) -> anyhow::Result<()> {
    let damage = match output {
        Some(path) => {
            let cannot_write = || format!("cannot write {}", path.display());
            let mut file = Replacement::private(&path).with_context(cannot_write)?;
            let damage = spoor_pipeline::back_up(&directory.state, &mut file)?;
            file.commit().with_context(cannot_write)?;
            damage
        }
        None => back_up_to_stdout(&directory.state)?,
    };
    if let Some(damage) = damage {
        eprintln!("spoor: warning: {damage}");
    }
    Ok(())
}

fn back_up_to_stdout(state: &Path) -> anyhow::Result<Option<String>> {
    ensure!(!io::stdout().is_terminal(), "a backup is not for a terminal; add `--output FILE`");
    let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    if stdout.metadata()?.is_file()
        && let Err(error) = stdout.set_permissions(Permissions::from_mode(0o600))
    {
        eprintln!("spoor: warning: cannot make the backup private: {error}");
    }
    // Not as an I/O error, since a reader that leaves early has no backup.
    spoor_pipeline::back_up(state, stdout).map_err(|error| anyhow::anyhow!("{error:#}"))
}

pub fn restore(RestoreArgs { directory, replace }: RestoreArgs) -> anyhow::Result<()> {
    ensure!(!io::stdin().is_terminal(), "the backup comes from standard input; add `< FILE`");
    let names = spoor_pipeline::restore(&directory.state, io::stdin().lock(), replace)?;
    eprintln!("spoor: restored {} in {}", names.join(", "), directory.state.display());
    Ok(())
}
