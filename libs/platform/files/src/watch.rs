//! Notices when small files, such as tokens and certificates, change under a running service.

use std::{
    fs, io,
    path::PathBuf,
    sync::{Mutex, PoisonError},
    thread,
    time::{Duration, Instant},
};

const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// It compares contents, because Kubernetes swaps a link above the file, and two writes can share a timestamp.
pub struct FileWatch {
    paths: Vec<PathBuf>,
    contents: Vec<Result<Vec<u8>, io::ErrorKind>>,
}

impl FileWatch {
    /// Make it before reading the files, so that a change in between is not missed.
    pub fn new(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let mut watch = Self { paths: paths.into_iter().collect(), contents: Vec::new() };
        watch.take_change();
        watch
    }

    /// Whether a file has changed, appeared or gone since this was last asked.
    pub fn take_change(&mut self) -> bool {
        let contents: Vec<_> = self.paths.iter().map(|path| fs::read(path).map_err(|error| error.kind())).collect();
        let has_changed = contents != self.contents;
        self.contents = contents;
        has_changed
    }

    /// Returns whether a change cut the pause short.
    pub fn sleep(&mut self, pause: Duration) -> bool {
        let start = Instant::now();
        while let Some(left) = pause.checked_sub(start.elapsed()) {
            if self.take_change() {
                return true;
            }
            thread::sleep(left.min(CHECK_INTERVAL));
        }
        false
    }
}

/// A value that is made from files, and made again when they change.
pub struct Reloading<T>(Mutex<(FileWatch, T)>);

impl<T: Clone> Reloading<T> {
    pub fn new<E>(paths: impl IntoIterator<Item = PathBuf>, load: impl FnOnce() -> Result<T, E>) -> Result<Self, E> {
        let watch = FileWatch::new(paths);
        Ok(Self(Mutex::new((watch, load()?))))
    }

    /// `reload` runs only after a change. It is given the old value, which it may keep if the files are unusable.
    pub fn current(&self, reload: impl FnOnce(&T) -> T) -> T {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (watch, value) = &mut *state;
        if watch.take_change() {
            *value = reload(value);
        }
        value.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_made_again_only_when_its_file_changes_or_goes() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("token");
        fs::write(&path, "old").unwrap();
        let token = Reloading::new([path.clone()], || fs::read_to_string(&path)).unwrap();
        let reload = |_: &String| fs::read_to_string(&path).unwrap_or_default();

        assert_eq!(token.current(|_| "not called".into()), "old");
        fs::write(&path, "new").unwrap();
        assert_eq!(token.current(reload), "new");
        fs::remove_file(&path).unwrap();
        assert_eq!(token.current(reload), "");
    }

    #[test]
    fn a_change_ends_a_pause() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("key");
        let mut watch = FileWatch::new([path.clone()]);
        assert!(!watch.sleep(Duration::from_millis(1)));
        fs::write(&path, "corrected").unwrap();
        assert!(watch.sleep(Duration::from_secs(3600)));
    }
}
