//! The last good load of a source of intelligence, in memory and in the state directory.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use data_encoding::HEXLOWER;
use ring::digest::{SHA256, digest};
use spoor_files::create_private_file;
use spoor_records::Time;

use crate::{DEFAULT_CONFIDENCE, History, Indicators, LoadError, Loader, Outline};

const PATH_COPY_SUFFIX: &str = ".path.indicators";
/// Each load writes its copy again.
const UNUSED_COPY_LIFE: Duration = Duration::from_secs(31 * 86_400);

/// Its file holds the origin, the indicators and the history, in postcard. Spoor 0.1.0 wrote no history.
pub struct LastGood {
    path: PathBuf,
    /// A copy belongs to its URL or path, so a source that is pointed elsewhere starts afresh.
    origin: String,
    indicators: Option<Indicators>,
    history: History,
}

impl LastGood {
    pub fn read(path: PathBuf, origin: String) -> Self {
        let (indicators, history) = read_copy(&path, &origin).unzip();
        Self { path, origin, indicators, history: history.unwrap_or_default() }
    }

    /// Of a file or a directory. This also removes the copies of paths that are no longer given.
    pub fn of_path(state: &Path, path: &Path) -> Self {
        let absolute = std::path::absolute(path).unwrap_or(path.into());
        let origin = HEXLOWER.encode(&digest(&SHA256, absolute.as_os_str().as_encoded_bytes()).as_ref()[..12]);
        let copy = state.join(format!("{origin}{PATH_COPY_SUFFIX}"));
        for entry in fs::read_dir(state).into_iter().flatten().flatten() {
            let age = entry.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
            let is_other_copy = entry.file_name().to_string_lossy().ends_with(PATH_COPY_SUFFIX) && entry.path() != copy;
            if is_other_copy && age > Some(UNUSED_COPY_LIFE) {
                _ = fs::remove_file(entry.path());
            }
        }
        Self::read(copy, origin)
    }

    pub fn indicators(&self) -> Option<Indicators> {
        self.indicators.clone()
    }

    pub fn history(&self) -> History {
        self.history.clone()
    }

    pub fn note_seen(&mut self, outline: Outline) {
        if !outline.0.is_empty() {
            self.history.last_seen = outline;
        }
    }

    /// For a load with problems. What it adds counts at once, and nothing is withdrawn. The history is saved, since a
    /// later process may be the one to confirm that a list has shrunk.
    pub fn add_to(&self, loader: Loader) -> (Indicators, Result<(), LoadError>) {
        (loader.finish_over(&self.indicators().unwrap_or_default()), self.save())
    }

    /// With the load that was last seen. One that lists nothing, without saying that it means to, is not worth keeping.
    pub fn replace(&mut self, indicators: Indicators) -> Result<(), LoadError> {
        if !indicators.is_complete() {
            return Ok(());
        }
        self.history.last_good = self.history.last_seen.clone();
        self.indicators = Some(indicators);
        self.save()
    }

    /// Reads a file or a directory. Returns the indicators to use, and a sentence for each problem.
    pub fn load_path(&mut self, path: &Path, now: Time) -> (Indicators, Vec<String>) {
        let mut loader = Loader::new(now, DEFAULT_CONFIDENCE).after(self.history());
        let mut problems = loader.add_path(path);
        self.note_seen(loader.outline());
        let (indicators, saved) = if problems.is_empty() {
            let indicators = loader.finish();
            (indicators.clone(), self.replace(indicators))
        } else {
            self.add_to(loader)
        };
        problems.extend(saved.err().map(|error| format!("{}: {error}", path.display())));
        (indicators, problems)
    }

    fn save(&self) -> Result<(), LoadError> {
        let Some(indicators) = &self.indicators else { return Ok(()) };
        let bytes = postcard::to_stdvec(&(&self.origin, indicators, &self.history)).map_err(io::Error::other);
        bytes.and_then(|bytes| write_copy(&self.path, &bytes)).map_err(LoadError::Unsaved)
    }
}

fn read_copy(path: &Path, origin: &str) -> Option<(Indicators, History)> {
    let bytes = fs::read(path).ok()?;
    let ((stored_origin, indicators), rest): ((String, Indicators), _) = postcard::take_from_bytes(&bytes).ok()?;
    let history = match postcard::from_bytes(rest) {
        Ok(history) => history,
        // 0.1.0 also saved an empty answer as a good copy.
        Err(_) if indicators.is_empty() => return None,
        Err(_) => History { last_good: Outline::of_earlier_feed(), ..History::default() },
    };
    (stored_origin == origin).then_some((indicators, history))
}

fn write_copy(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Always the same name, so that kills leave no pile of partial files behind.
    let partial = path.with_extension("partial");
    let write = || {
        let mut file = create_private_file(&partial)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(&partial, path)
    };
    write().inspect_err(|_| _ = fs::remove_file(&partial))
}
