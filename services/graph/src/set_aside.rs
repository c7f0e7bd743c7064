//! Keeps the messages that the graph service cannot take, and the findings that NATS will not, as files in its state.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use spoor_bus::Delivery;
use spoor_files::{create_private_directory, replace_private_file};
use spoor_findings::Finding;

const DIRECTORY: &str = "set-aside";
const FINDING_EXTENSION: &str = "finding";
/// Past either limit, the oldest files make room.
const MAX_FILES: usize = 1000;
const MAX_BYTES: u64 = 64 << 20;
/// Nobody can remove the files from a pod, so the report has to end by itself.
const REPORTED_FOR: Duration = Duration::from_secs(24 * 3600);

pub(super) struct SetAside {
    directory: PathBuf,
    latest: Option<(Instant, String)>,
}

impl SetAside {
    pub fn new(state: &Path) -> Self {
        Self { directory: state.join(DIRECTORY), latest: None }
    }

    pub fn problem(&self) -> Option<String> {
        self.latest.as_ref().filter(|(time, _)| time.elapsed() < REPORTED_FOR).map(|(_, problem)| problem.clone())
    }

    pub fn message(&mut self, delivery: &Delivery, reason: &str) {
        let Delivery { position, subject, payload, .. } = delivery;
        let subject = subject.replace(|character: char| !character.is_ascii_alphanumeric(), "-");
        let name = format!("{}-{}-{subject:.40}.message", position.stored_nanos, position.sequence);
        self.keep(&name, payload, &format!("message {} of the flow stream", position.sequence), reason);
    }

    pub fn finding(&mut self, finding: &Finding, reason: &str) -> serde_json::Result<()> {
        self.keep(&finding_name(finding), &serde_json::to_vec(finding)?, "a finding", reason);
        Ok(())
    }

    /// For a start, since NATS may take them now. Their files stay until [`Self::forget`].
    pub fn findings(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for entry in fs::read_dir(&self.directory).into_iter().flatten().flatten() {
            if entry.path().extension().is_some_and(|extension| extension == FINDING_EXTENSION) {
                findings.extend(fs::read(entry.path()).ok().and_then(|json| serde_json::from_slice(&json).ok()));
            }
        }
        findings.sort_by_key(|finding: &Finding| finding.time);
        findings
    }

    pub fn forget(&self, published: &Finding) {
        // Nearly every finding has no file.
        _ = fs::remove_file(self.directory.join(finding_name(published)));
    }

    /// A full disk must not stop detection, so a copy that cannot be written is only reported.
    fn keep(&mut self, name: &str, content: &[u8], what: &str, reason: &str) {
        let path = self.directory.join(name);
        let written = create_private_directory(&self.directory)
            .and_then(|()| self.make_room(content.len() as u64))
            .and_then(|()| replace_private_file(&path, content));
        let problem = match written {
            Ok(()) => format!("{what} was set aside as {}: {reason}", path.display()),
            Err(error) => format!("{what} was left out, and no copy could be kept ({error}): {reason}"),
        };
        metrics::counter!("spoor_graph_set_aside_total").increment(1);
        tracing::error!(problem, "going on with the next message");
        self.latest = Some((Instant::now(), problem));
    }

    fn make_room(&self, mut bytes: u64) -> io::Result<()> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.directory)? {
            let entry = entry?;
            let metadata = entry.metadata()?;
            files.push((metadata.modified()?, metadata.len(), entry.path()));
        }
        files.sort();
        for (newer_files, (_, length, path)) in files.iter().rev().enumerate() {
            bytes += length;
            if newer_files + 1 >= MAX_FILES || bytes > MAX_BYTES {
                fs::remove_file(path)?;
                metrics::counter!("spoor_graph_set_aside_dropped_total").increment(1);
            }
        }
        Ok(())
    }
}

fn finding_name(finding: &Finding) -> String {
    format!("{}.{FINDING_EXTENSION}", finding.id)
}
