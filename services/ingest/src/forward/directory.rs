//! Takes possession of a spool's directory: checks its format, locks it, and reads the forwarder's id.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use anyhow::{Context as _, ensure};
use spoor_files::{create_private_directory, make_private, private_file_options, replace_private_file};

/// Covers the names of the files and the framing of segments. Batches and templates also state formats of their own.
const FORMAT: u32 = 1;
/// Spoor 0.1.0 wrote format 1, without this file.
const FORMAT_FILE: &str = "format";
const ID_FILE: &str = "id";

/// Keeps a second forwarder out until it is dropped.
pub struct Claim {
    _lock: File,
    /// The forwarder keeps it for the life of the spool.
    pub forwarder_id: String,
}

pub fn new_forwarder_id() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// Changes nothing in a spool that a newer release has written.
pub fn claim(directory: &Path) -> anyhow::Result<Claim> {
    let format_path = directory.join(FORMAT_FILE);
    let stated_format = read_format(&format_path).with_context(|| format!("cannot read {}", format_path.display()))?;
    if let Some(format) = stated_format {
        ensure!(
            format <= FORMAT,
            "a newer release of Spoor wrote it, in format {format}, and this one reads format {FORMAT}. \
             Run the newer release, or give another --spool"
        );
    }
    create_private_directory(directory)?;
    let mut file = private_file_options().create(true).read(true).append(true).open(directory.join(ID_FILE))?;
    file.try_lock().context("another forwarder is using it")?;
    // Spoor 0.1.0 left the flows open to others.
    let is_ours = |name: &str| [FORMAT_FILE, ID_FILE, "templates.json"].contains(&name) || name.ends_with(".segment");
    if let Err(error) = make_private(directory, &is_ours) {
        tracing::warn!(%error, "cannot make every file of the spool private");
    }
    let mut id = io::read_to_string(&file)?;
    if id.is_empty() {
        id = new_forwarder_id();
        file.write_all(id.as_bytes())?;
        file.sync_all()?;
    }
    // A full disk must not stop the start that would empty it, and a missing file means format 1.
    if stated_format.is_none()
        && let Err(error) = replace_private_file(&format_path, format!("{FORMAT}\n").as_bytes())
    {
        tracing::warn!(%error, "cannot write the spool's format");
    }
    Ok(Claim { _lock: file, forwarder_id: id.trim().to_owned() })
}

fn read_format(path: &Path) -> anyhow::Result<Option<u32>> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(Some(text.trim().parse()?)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.into()),
    }
}
