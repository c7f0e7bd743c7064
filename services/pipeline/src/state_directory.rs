//! Where a pipeline keeps what it learned between runs.

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use spoor_correlation::Correlator;

const CHECKPOINT: &str = "graph.checkpoint";

pub(crate) struct StateDirectory {
    path: PathBuf,
    /// Held for as long as the directory is in use.
    _lock: File,
}

impl StateDirectory {
    pub fn open(path: &Path) -> Result<Self> {
        let lock = fs::create_dir_all(path).and_then(|()| File::create(path.join("lock")));
        let lock = lock.with_context(|| format!("cannot use {} as a state directory", path.display()))?;
        lock.try_lock().with_context(|| format!("{} is in use by another spoor", path.display()))?;
        Ok(Self { path: path.to_owned(), _lock: lock })
    }

    pub fn exists(path: &Path) -> bool {
        path.join(CHECKPOINT).exists()
    }

    pub fn correlator(&self, tenant: &str) -> Result<Correlator> {
        let path = self.path.join("campaigns.sqlite");
        Correlator::open(&path, tenant).with_context(|| path.display().to_string())
    }

    pub fn checkpoint(&self) -> PathBuf {
        self.path.join(CHECKPOINT)
    }

    pub fn read_checkpoint(&self) -> Result<Option<Vec<u8>>> {
        match fs::read(self.checkpoint()) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            other => other.map(Some).with_context(|| format!("cannot read {}", self.checkpoint().display())),
        }
    }

    /// The old checkpoint stays whole until the new one is.
    pub fn write_checkpoint(&self, bytes: &[u8]) -> Result<()> {
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.path)?;
            file.write_all(bytes)?;
            file.as_file().sync_all()?;
            file.persist(self.checkpoint())?;
            File::open(&self.path)?.sync_all()
        };
        write().with_context(|| format!("cannot write {}", self.checkpoint().display()))
    }
}
