//! The last two checkpoints, each with the position in the flow stream that it covers.

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::Context as _;
use spoor_model::ModelCard;
use spoor_runtime::bus::Position;
use spoor_types::DetectionSettings;

use crate::{CheckpointError, Detector};

const LATEST: &str = "latest.checkpoint";
const PREVIOUS: &str = "previous.checkpoint";
const PARTIAL: &str = "partial.checkpoint";

pub(super) struct Checkpoints {
    directory: PathBuf,
    /// Only a sound checkpoint may become the previous one.
    latest_is_sound: bool,
}

impl Checkpoints {
    pub(super) fn new(directory: &Path) -> Self {
        Self { directory: directory.to_owned(), latest_is_sound: false }
    }

    /// The newest checkpoint that is whole, or a new detector if none was ever written. It never starts afresh over
    /// damaged ones, which would silently throw weeks of learning away.
    pub(super) fn restore(
        &mut self,
        settings: &DetectionSettings,
        card: &ModelCard,
    ) -> anyhow::Result<(Detector, Option<Position>)> {
        let mut damaged = false;
        for name in [LATEST, PREVIOUS] {
            let path = self.directory.join(name);
            let bytes = match fs::read(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                read => read.with_context(|| format!("cannot read {}", path.display()))?,
            };
            let restore =
                |(position, state)| Ok((Detector::restore(state, settings.clone(), card.clone())?, Some(position)));
            match split(&bytes).ok_or(CheckpointError::Damaged).and_then(restore) {
                Ok(restored) => {
                    self.latest_is_sound = name == LATEST;
                    return Ok(restored);
                }
                Err(error @ CheckpointError::Format(_)) => return Err(error).context(path.display().to_string()),
                Err(error) => {
                    metrics::counter!("spoor_graph_damaged_checkpoints_total").increment(1);
                    tracing::error!(path = %path.display(), %error, "cannot use a checkpoint");
                    damaged = true;
                }
            }
        }
        let directory = self.directory.display();
        anyhow::ensure!(
            !damaged,
            "every checkpoint in {directory} is damaged; restore one, or remove them to learn afresh"
        );
        Ok((Detector::new(settings.clone(), card.clone()), None))
    }

    pub(super) fn save(&mut self, detector: &Detector, position: Position) -> anyhow::Result<()> {
        let path = |name| self.directory.join(name);
        let mut write = || {
            let mut file = File::create(path(PARTIAL))?;
            let position = u128::from(position.sequence) << 64 | u128::from(position.stored_nanos);
            file.write_all([position.to_le_bytes(), (!position).to_le_bytes()].as_flattened())?;
            file.write_all(&detector.checkpoint())?;
            file.sync_all()?;
            if std::mem::take(&mut self.latest_is_sound) {
                fs::rename(path(LATEST), path(PREVIOUS))?;
            }
            fs::rename(path(PARTIAL), path(LATEST))?;
            self.latest_is_sound = true;
            File::open(&self.directory)?.sync_all()
        };
        write().with_context(|| format!("cannot write a checkpoint in {}", self.directory.display()))
    }
}

/// A file is the position, its complement as a check, and then the detector's state, which has a checksum of its own.
fn split(bytes: &[u8]) -> Option<(Position, &[u8])> {
    let (&position, rest) = bytes.split_first_chunk()?;
    let (&complement, state) = rest.split_first_chunk()?;
    let position =
        Some(u128::from_le_bytes(position)).filter(|position| !position == u128::from_le_bytes(complement))?;
    Some((Position { sequence: (position >> 64) as u64, stored_nanos: position as u64 }, state))
}

#[cfg(test)]
mod tests {
    use spoor_model::Model;

    use super::*;

    #[test]
    fn a_damaged_checkpoint_gives_way_to_the_previous_one_and_two_stop_the_service() {
        let directory = tempfile::tempdir().unwrap();
        let (settings, card) = (DetectionSettings::default(), Model::shipped().unwrap().card().clone());
        let restored = || Checkpoints::new(directory.path()).restore(&settings, &card).map(|(_, position)| position);
        let flip = |name, index: usize| {
            let mut bytes = fs::read(directory.path().join(name)).unwrap();
            bytes[index] ^= 1;
            fs::write(directory.path().join(name), bytes).unwrap();
        };
        let positions = [1, 2].map(|sequence| Position { sequence, stored_nanos: 7 });
        assert_eq!(restored().unwrap(), None);
        let mut checkpoints = Checkpoints::new(directory.path());
        for position in positions {
            checkpoints.save(&Detector::new(settings.clone(), card.clone()), position).unwrap();
        }
        assert_eq!(restored().unwrap(), Some(positions[1]));
        flip(LATEST, 3);
        assert_eq!(restored().unwrap(), Some(positions[0]));
        flip(PREVIOUS, 60);
        assert!(restored().unwrap_err().to_string().contains("every checkpoint"));
    }
}
