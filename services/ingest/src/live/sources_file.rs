//! Keeps the sources' rhythms in a file, for a process that has no NATS.

use std::{
    convert::Infallible,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use super::collector::Collector;

const FILE_NAME: &str = "sources.json";
const SAVE_INTERVAL: Duration = Duration::from_secs(15);

/// It saves once more when it is dropped.
pub struct SourcesFile {
    collector: Arc<Collector>,
    /// `None` if the file is a newer release's.
    path: Option<PathBuf>,
}

impl SourcesFile {
    pub fn load(directory: &Path, collector: Arc<Collector>) -> Self {
        let path = directory.join(FILE_NAME);
        let merged = fs::read(&path).map_or(Ok(()), |json| collector.restore_sources(&json));
        if let Err(error) = &merged {
            tracing::warn!(%error, "the sources' rhythms are not being kept");
        }
        Self { collector, path: merged.is_ok().then_some(path) }
    }

    pub async fn keep_saved(&self) -> Infallible {
        loop {
            tokio::time::sleep(SAVE_INTERVAL).await;
            let (collector, path) = (self.collector.clone(), self.path.clone());
            tokio::task::spawn_blocking(move || save(&collector, path.as_deref())).await.ok();
        }
    }
}

impl Drop for SourcesFile {
    fn drop(&mut self) {
        save(&self.collector, self.path.as_deref());
    }
}

fn save(collector: &Collector, path: Option<&Path>) {
    let Some(path) = path else { return };
    let write = || anyhow::Ok(spoor_files::replace_private_file(path, &collector.save_sources()?)?);
    if let Err(error) = write() {
        tracing::warn!(path = %path.display(), %error, "cannot save the sources' rhythms");
    }
}
