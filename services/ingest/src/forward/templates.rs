//! Keeps exporters' templates in the spool's directory, for the next process.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::bail;
use serde_json::Value;
use spoor_formats::datagrams::SavedDomain;

use crate::{
    live::Collector,
    saved_domain::{self, UnreadableDomain},
};

const FILE_NAME: &str = "templates.json";
/// Past this, the domains that the collector has forgotten are left out.
const MAX_DOMAINS: usize = 4096;

pub struct SavedTemplates {
    path: PathBuf,
    domains: BTreeMap<String, SavedDomain>,
}

impl SavedTemplates {
    /// Exporters repeat their templates, so a damaged file only means a wait. A newer release's file is an error.
    pub fn load(directory: &Path) -> anyhow::Result<Self> {
        let path = directory.join(FILE_NAME);
        let json = fs::read(&path).unwrap_or_default();
        let entries: BTreeMap<String, Value> = serde_json::from_slice(&json).unwrap_or_default();
        let mut domains = BTreeMap::new();
        for (key, entry) in entries {
            match saved_domain::from_value(&entry) {
                Ok(domain) => {
                    domains.insert(key, domain);
                }
                Err(error @ UnreadableDomain::Newer(_)) => {
                    bail!("{error}. Run the newer release, or remove {}", path.display());
                }
                Err(error) => tracing::warn!(key, %error, "skipped saved templates"),
            }
        }
        Ok(Self { path, domains })
    }

    pub fn domains(&self) -> impl Iterator<Item = &SavedDomain> {
        self.domains.values()
    }

    /// Writes the file if any of the collector's templates have changed.
    pub fn save(&mut self, collector: &Collector) -> io::Result<()> {
        let mut changed = collector.save_templates(false);
        if changed.is_empty() {
            return Ok(());
        }
        if self.domains.len() >= MAX_DOMAINS {
            self.domains.clear();
            changed.extend(collector.save_templates(true));
        }
        for domain in changed {
            self.domains.insert(domain.key(), domain);
        }
        let entries: BTreeMap<_, _> =
            self.domains.iter().map(|(key, domain)| (key, saved_domain::versioned(domain))).collect();
        // Not synced, since flows wait behind this write and a file that a power cut damages only means a wait.
        let partial = self.path.with_extension("partial");
        spoor_files::create_private_file(&partial)?.write_all(&serde_json::to_vec(&entries)?)?;
        fs::rename(partial, &self.path)
    }
}
