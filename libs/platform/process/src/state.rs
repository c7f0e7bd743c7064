//! A state directory: where it is, who may write it, and who may read it.

use std::{
    fs::{File, TryLockError},
    path::{Path, PathBuf},
};

use anyhow::Context as _;
use spoor_files::{create_private_directory, create_private_file, make_private};

/// What Spoor keeps there. The directory may be the user's own, with other files that are none of Spoor's business.
const NAMES: [&str; 13] = [
    "campaigns.sqlite",
    "campaigns.sqlite-wal",
    "campaigns.sqlite-shm",
    "graph.lock",
    "correlation.lock",
    "read.token",
    "triage.token",
    "events.token",
    "sources.json",
    "findings.reserve",
    "malware",
    "virustotal",
    "set-aside",
];
const EXTENSIONS: [&str; 2] = [".checkpoint", ".indicators"];

/// Where a service keeps its state.
#[derive(Clone, Debug, clap::Args)]
pub struct StateOptions {
    /// The directory that holds what was learned and the campaigns.
    #[arg(long, env = "SPOOR_STATE", value_name = "DIR")]
    pub state: PathBuf,
}

/// Makes this process the only writer of one service's state, for as long as it keeps the file.
///
/// What is kept there names the tenant's hosts and their peers, so this also makes it private. Spoor 0.1.0 left it open
/// to others, and Kubernetes opens it to the pod's group when it first mounts a volume.
pub fn lock_state(directory: &Path, service: &str) -> anyhow::Result<File> {
    let made = create_private_directory(directory);
    let created = made.and_then(|()| create_private_file(&directory.join(format!("{service}.lock"))));
    let lock = created.with_context(|| format!("cannot keep state in {}", directory.display()))?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => {
            anyhow::bail!("{} is in use by another spoor, which holds {service}.lock", directory.display())
        }
        locked => locked.with_context(|| format!("cannot lock {}", directory.display()))?,
    }
    let is_state = |name: &str| NAMES.contains(&name) || EXTENSIONS.iter().any(|extension| name.ends_with(extension));
    if let Err(error) = make_private(directory, &is_state) {
        tracing::warn!(directory = %directory.display(), %error, "cannot make every file of the state private");
    }
    Ok(lock)
}
