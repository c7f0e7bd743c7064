//! From paths to readers.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::SystemTime,
};

use spoor_types::Time;
use walkdir::WalkDir;

use crate::Fault;

pub struct Source {
    pub path: PathBuf,
    pub size: Option<u64>,
    /// It was found by listing, not named by the user.
    pub in_directory: bool,
}

fn is_standard_input(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn name(path: &Path) -> String {
    if is_standard_input(path) { "standard input".into() } else { path.display().to_string() }
}

/// Adds the path, or every visible file under it, in order of name.
pub fn list(path: &Path, sources: &mut Vec<Source>) -> Result<(), Fault> {
    let metadata = if is_standard_input(path) { None } else { Some(path.metadata()?) };
    if metadata.as_ref().is_none_or(|metadata| !metadata.is_dir()) {
        let size = metadata.filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
        sources.push(Source { path: path.to_owned(), size, in_directory: false });
        return Ok(());
    }
    let before = sources.len();
    let entries = WalkDir::new(path).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
        let entry = entry.map_err(io::Error::other)?;
        if entry.file_type().is_file() {
            let size = entry.metadata().ok().map(|metadata| metadata.len());
            sources.push(Source { path: entry.into_path(), size, in_directory: true });
        }
    }
    if sources.len() == before { Err(Fault::Empty) } else { Ok(()) }
}

impl Source {
    /// Also gives the time of the last write, which stands in for the time of receipt of stored datagrams.
    pub fn open(&self, progress: &Arc<AtomicU64>) -> Result<(impl Read + Send, Time), Fault> {
        let (reader, modified): (Box<dyn Read + Send>, _) = if is_standard_input(&self.path) {
            (Box::new(io::stdin()), SystemTime::now())
        } else {
            let file = File::open(&self.path)?;
            let modified = file.metadata()?.modified()?;
            (Box::new(file), modified)
        };
        Ok((Counted { reader, count: progress.clone() }, modified.into()))
    }
}

/// Adds what is read to a count that others can watch.
pub struct Counted<R> {
    pub reader: R,
    pub count: Arc<AtomicU64>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        self.count.fetch_add(length as u64, Ordering::Relaxed);
        Ok(length)
    }
}
