//! The checkpoint that the last run over files left, kept while live flows move the latest one past the files to come.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::Path,
};

use anyhow::Context as _;
use spoor_detector::CheckpointError;

use super::{Bookmark, Checkpoints, LATEST, PREVIOUS, file, read_whole, remove_if_present};

pub const OF_FILES: &str = "files.checkpoint";

/// Open at its start, or `None` if there is none that is whole. It needs no lock.
pub fn open_that_of_files(directory: &Path) -> Option<File> {
    File::open(directory.join(OF_FILES)).and_then(file::if_whole).ok().flatten()
}

impl Checkpoints {
    /// Keeps the one that [`Self::restore`] read.
    pub fn keep_as_that_of_files(&self) -> io::Result<()> {
        self.discard_that_of_files()?;
        let restored = self.directory.join(if self.latest_is_sound { LATEST } else { PREVIOUS });
        let kept = self.directory.join(OF_FILES);
        // A checkpoint is never changed in place, so a link will do where the file system has them.
        fs::hard_link(&restored, &kept).or_else(|_| fs::copy(&restored, &kept).map(drop))
    }

    pub fn has_that_of_files(&self) -> bool {
        self.directory.join(OF_FILES).exists()
    }

    /// `None` if there is none that is whole.
    pub fn restore_that_of_files<T>(
        &self,
        read: impl FnOnce(&mut dyn Read) -> Result<T, CheckpointError>,
    ) -> anyhow::Result<Option<(T, Bookmark)>> {
        let path = self.directory.join(OF_FILES);
        let Some(mut file) = open_that_of_files(&self.directory) else { return Ok(None) };
        read_whole(&mut file, read).map(Some).with_context(|| path.display().to_string())
    }

    pub fn discard_that_of_files(&self) -> io::Result<()> {
        remove_if_present(&self.directory.join(OF_FILES))
    }
}
