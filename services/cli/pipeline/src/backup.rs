//! A state directory as one stream: a tar archive under zstd, with the checkpoints, the database, or both.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read, Write},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use spoor_correlator::{Correlator, DATABASE};
use spoor_detector::DetectorState;
use spoor_files::private_file_options;
use spoor_graph::{
    store,
    store::{Checkpoints, LATEST, OF_FILES},
};

use crate::state_directory::StateDirectory;

/// It takes no lock, so the directory may be in use. Says so if it had to pass over a damaged checkpoint.
pub fn back_up(directory: &Path, output: impl Write) -> Result<Option<String>> {
    // The checkpoint first: it remembers which findings were sent, and the database must have them all.
    let (mut checkpoint, database) = (store::newest(directory)?, directory.join(DATABASE));
    ensure!(checkpoint.is_some() || database.exists(), "{} holds no state", directory.display());
    let mut compressor = zstd::Encoder::new(output, 3)?;
    compressor.include_checksum(true)?;
    let mut archive = tar::Builder::new(compressor);
    if let Some(checkpoint) = &mut checkpoint {
        append(&mut archive, LATEST, &checkpoint.file)?;
        if let Some(file) = store::open_that_of_files(directory) {
            append(&mut archive, OF_FILES, &file)?;
        }
    }
    if database.exists() {
        // A pod can write nowhere else. Once it is open the copy needs no name, so a kill leaves nothing behind.
        let copy = tempfile::NamedTempFile::new_in(directory).context("cannot make a copy of the database")?;
        spoor_correlator::copy_database(&database, copy.path())?;
        append(&mut archive, DATABASE, &copy.into_file())?;
    }
    archive.into_inner()?.finish()?.flush()?;
    Ok(checkpoint.and_then(|checkpoint| checkpoint.damage))
}

/// As a private file, for whoever unpacks the archive with `tar`.
fn append(archive: &mut tar::Builder<impl Write>, name: &str, file: &File) -> io::Result<()> {
    let mut header = tar::Header::new_gnu();
    header.set_metadata(&file.metadata()?);
    header.set_mode(0o600);
    archive.append_data(&mut header, name, file)
}

/// Changes nothing unless the whole backup can be read. Returns the names of the files that it held.
pub fn restore(directory: &Path, input: impl Read, replace: bool) -> Result<Vec<&'static str>> {
    let mut state = StateDirectory::open(directory)?;
    let unpacked = tempfile::tempdir_in(directory)?;
    let names = unpack(input, unpacked.path()).context("cannot read the backup")?;
    check(unpacked.path()).context("cannot use the backup")?;
    let database = directory.join(DATABASE);
    let is_there = |name: &&str| if *name == DATABASE { database.exists() } else { Checkpoints::exist_in(directory) };
    ensure!(
        replace || !names.iter().any(is_there),
        "{} already holds state; --replace discards it",
        directory.display()
    );

    if names.contains(&DATABASE) {
        // SQLite would apply the old database's log to the new one.
        for log in ["sqlite-wal", "sqlite-shm"] {
            match fs::remove_file(database.with_extension(log)) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
                _ => {}
            }
        }
        fs::rename(unpacked.path().join(DATABASE), database)?;
        File::open(directory)?.sync_all()?;
    }
    if names.contains(&LATEST) {
        state.checkpoints.replace_with(&unpacked.path().join(LATEST))?;
    }
    if names.contains(&OF_FILES) {
        fs::rename(unpacked.path().join(OF_FILES), directory.join(OF_FILES))?;
        File::open(directory)?.sync_all()?;
    }
    Ok(names)
}

fn unpack(input: impl Read, directory: &Path) -> Result<Vec<&'static str>> {
    let (mut archive, mut names) = (tar::Archive::new(zstd::Decoder::new(input)?), Vec::new());
    for entry in archive.entries()? {
        let mut entry = entry?;
        let Some(name) = [LATEST, OF_FILES, DATABASE].into_iter().find(|name| *entry.path_bytes() == *name.as_bytes())
        else {
            bail!("it is not from `spoor backup`");
        };
        let mut file = private_file_options().write(true).create_new(true).open(directory.join(name))?;
        io::copy(&mut entry, &mut file)?;
        file.sync_all()?;
        names.push(name);
    }
    // The checksum is at the very end.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    ensure!(!names.is_empty(), "it is empty");
    Ok(names)
}

fn check(directory: &Path) -> Result<()> {
    let mut checkpoints = Checkpoints::open(directory)?;
    checkpoints.restore(DetectorState::read)?;
    checkpoints.restore_that_of_files(DetectorState::read)?;
    let database = directory.join(DATABASE);
    if database.exists() {
        Correlator::open(&database, "")?;
    }
    Ok(())
}
