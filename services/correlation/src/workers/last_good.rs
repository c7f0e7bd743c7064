//! The last good load of a source of intelligence, in memory and in the state directory.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;
use spoor_files::create_private_file;
use spoor_intel::{History, Indicators, Outline};

/// Its file holds the origin, the indicators and the outline, in postcard. Spoor 0.1.0 wrote no outline.
pub(super) struct LastGood {
    path: PathBuf,
    /// A copy belongs to its URL or path, so a source that is pointed elsewhere starts afresh.
    origin: String,
    indicators: Option<Indicators>,
    history: History,
}

impl LastGood {
    pub fn read(path: PathBuf, origin: String) -> Self {
        let (indicators, outline) = read_copy(&path, &origin).unzip();
        let history = History { last_good: outline.unwrap_or_default(), ..History::default() };
        Self { path, origin, indicators, history }
    }

    pub fn indicators(&self) -> Option<Indicators> {
        self.indicators.clone()
    }

    pub fn history(&self) -> History {
        self.history.clone()
    }

    pub fn note_seen(&mut self, outline: Outline) {
        self.history.last_seen = outline;
    }

    /// With the load that was last seen. One that lists nothing, without saying that it means to, is not worth keeping.
    pub fn replace(&mut self, indicators: Indicators) -> anyhow::Result<()> {
        if !indicators.is_complete() {
            return Ok(());
        }
        self.history.last_good = self.history.last_seen.clone();
        let bytes = postcard::to_stdvec(&(&self.origin, &indicators, &self.history.last_good))?;
        self.indicators = Some(indicators);
        write_copy(&self.path, &bytes).context("it is in use, but its copy cannot be saved")
    }
}

fn read_copy(path: &Path, origin: &str) -> Option<(Indicators, Outline)> {
    let bytes = fs::read(path).ok()?;
    let ((stored_origin, indicators), rest): ((String, Indicators), _) = postcard::take_from_bytes(&bytes).ok()?;
    let outline = match postcard::from_bytes(rest) {
        Ok(outline) => outline,
        // 0.1.0 also saved an empty answer as a good copy.
        Err(_) if indicators.is_empty() => return None,
        Err(_) => Outline::of_earlier_feed(),
    };
    (stored_origin == origin).then_some((indicators, outline))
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
