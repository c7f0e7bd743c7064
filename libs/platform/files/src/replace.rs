//! Replaces a file all at once. A reader finds the old content or the new, whenever the writer fails or is cut short.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt, fchown},
    path::{Path, PathBuf},
};

use tempfile::TempPath;

use crate::private::PRIVATE_FILE_MODE;

/// What the umask is applied to.
const USUAL_FILE_MODE: u32 = 0o666;

/// A file's next content. It takes the file's place at [`Self::commit`], and leaves no trace if it is dropped before.
pub struct Replacement {
    file: File,
    /// Where it is written, and where it belongs. `None` for a device or a pipe, which is written directly.
    paths: Option<(TempPath, PathBuf)>,
}

impl Replacement {
    /// It keeps the mode of the file that it replaces, and its owner and group where that is allowed.
    pub fn new(path: &Path) -> io::Result<Self> {
        let Ok(old) = fs::metadata(path) else { return Self::with_mode(path, USUAL_FILE_MODE) };
        let replacement = Self::private(path)?;
        if old.is_file() {
            _ = fchown(&replacement.file, None, Some(old.gid()));
            _ = fchown(&replacement.file, Some(old.uid()), None);
            // Some file systems have no modes.
            _ = replacement.file.set_permissions(old.permissions());
        }
        Ok(replacement)
    }

    /// Only its owner can read it.
    pub fn private(path: &Path) -> io::Result<Self> {
        Self::with_mode(path, PRIVATE_FILE_MODE)
    }

    fn with_mode(path: &Path, mode: u32) -> io::Result<Self> {
        // Opening it refuses a directory, and a file that is protected against writing.
        let target = match File::options().write(true).open(path) {
            Ok(file) if !file.metadata()?.is_file() => return Ok(Self { file, paths: None }),
            // A link stays a link.
            Ok(_) => fs::canonicalize(path)?,
            Err(error) if error.kind() == ErrorKind::NotFound => std::path::absolute(path)?,
            Err(error) => return Err(error),
        };
        let create = |path: &Path| File::options().write(true).create_new(true).mode(mode).open(path);
        let (file, partial) = tempfile::Builder::new().make_in(directory_of(&target), create)?.into_parts();
        Ok(Self { file, paths: Some((partial, target)) })
    }

    pub fn commit(self) -> io::Result<()> {
        let Some((partial, target)) = self.paths else { return Ok(()) };
        self.file.sync_all()?;
        partial.persist(&target)?;
        // The file is in place by now, and not every directory can be synced.
        _ = File::open(directory_of(&target)).and_then(|directory| directory.sync_all());
        Ok(())
    }

    fn commit_with(mut self, content: &[u8]) -> io::Result<()> {
        self.write_all(content)?;
        self.commit()
    }
}

impl Write for Replacement {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

fn directory_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new("/"))
}

pub fn replace_file(path: &Path, content: &[u8]) -> io::Result<()> {
    Replacement::new(path)?.commit_with(content)
}

pub fn replace_private_file(path: &Path, content: &[u8]) -> io::Result<()> {
    Replacement::private(path)?.commit_with(content)
}

/// Finds a wrong path before the work whose result is to go there. It changes nothing.
pub fn check_replaceable(path: &Path) -> io::Result<()> {
    // The reader of a pipe would take its closing for the end.
    let is_special = fs::metadata(path).is_ok_and(|old| !old.is_file() && !old.is_dir());
    if is_special { Ok(()) } else { Replacement::new(path).map(drop) }
}
