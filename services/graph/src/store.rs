//! The last two checkpoints in a state directory, for the graph service, `spoor run` and `spoor detect` alike.
//!
//! A file is the detector's checkpoint, a [`Bookmark`], the bookmark's length, and a CRC-32 of all that. The format
//! version at the head of the checkpoint covers the bookmark too. Every format must end in that CRC, which is how a
//! newer file is told from a damaged one.

use std::{
    collections::VecDeque,
    fs::{self, File},
    io::{self, ErrorKind, Read, Seek, Write},
    path::{Path, PathBuf},
};

use anyhow::Context as _;
use serde::{Deserialize, Serialize};
use spoor_runtime::bus::Position;
use spoor_types::{Flow, Lease, PeerName, Time};

use crate::CheckpointError;

pub const LATEST: &str = "latest.checkpoint";
const PREVIOUS: &str = "previous.checkpoint";
const STAGED: &str = "staged.checkpoint";

/// How far into its input a checkpoint goes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bookmark {
    /// The last message of the flow stream that was applied.
    pub position: Option<Position>,
    /// Digests of the ids of the last batches in that stream, oldest first.
    pub batches: VecDeque<u64>,
    /// The end of the last files, in event order, which the detector has yet to take: the next files may overlap it.
    pub flows: Vec<Flow>,
    pub names: Vec<PeerName>,
    pub leases: Vec<(Time, Lease)>,
}

/// The only writer of a directory's checkpoints, for as long as it lives.
pub struct Checkpoints {
    directory: PathBuf,
    /// Only a sound checkpoint may become the previous one.
    latest_is_sound: bool,
    problem: Option<String>,
    _lock: File,
}

impl Checkpoints {
    pub fn open(directory: &Path) -> anyhow::Result<Self> {
        let lock = spoor_runtime::lock_state(directory, "graph")?;
        Ok(Self { directory: directory.to_owned(), latest_is_sound: false, problem: None, _lock: lock })
    }

    pub fn exist_in(directory: &Path) -> bool {
        [LATEST, PREVIOUS].iter().any(|name| directory.join(name).exists())
    }

    /// Reads the newest checkpoint that is whole, or gives `None` if none was ever written. It never starts afresh over
    /// damaged ones, which would silently throw weeks of learning away.
    pub fn restore<T>(
        &mut self,
        read: impl FnOnce(&[u8]) -> Result<T, CheckpointError>,
    ) -> anyhow::Result<Option<(T, Bookmark)>> {
        let Some(Newest { mut file, path, damage }) = newest(&self.directory)? else { return Ok(None) };
        (self.latest_is_sound, self.problem) = (path.ends_with(LATEST), damage);
        let restore = || {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            let (state, bookmark) = split(&bytes).ok_or(CheckpointError::Damaged)?;
            anyhow::Ok((read(state)?, postcard::from_bytes(bookmark).map_err(|_| CheckpointError::Damaged)?))
        };
        restore().map(Some).with_context(|| path.display().to_string())
    }

    /// The damage that [`Self::restore`] found, or why the last save failed, until one succeeds.
    pub fn problem(&self) -> Option<&str> {
        self.problem.as_deref()
    }

    pub fn save(&mut self, state: &[u8], bookmark: &Bookmark) -> anyhow::Result<()> {
        self.stage(state, bookmark).and_then(|()| self.commit())
    }

    /// Writes a checkpoint that counts only from [`Self::commit`].
    pub fn stage(&mut self, state: &[u8], bookmark: &Bookmark) -> anyhow::Result<()> {
        let bookmark = postcard::to_stdvec(bookmark)?;
        let written = File::create(self.directory.join(STAGED)).and_then(|mut file| {
            let mut checksum = crc32fast::Hasher::new();
            for part in [state, &bookmark, &(bookmark.len() as u64).to_le_bytes()] {
                checksum.update(part);
                file.write_all(part)?;
            }
            file.write_all(&checksum.finalize().to_le_bytes())?;
            file.sync_all()
        });
        written.map_err(|error| self.failed(&error))
    }

    pub fn commit(&mut self) -> anyhow::Result<()> {
        let path = |name| self.directory.join(name);
        let mut rotate = || {
            if std::mem::take(&mut self.latest_is_sound) {
                fs::rename(path(LATEST), path(PREVIOUS))?;
            }
            fs::rename(path(STAGED), path(LATEST))?;
            (self.latest_is_sound, self.problem) = (true, None);
            File::open(&self.directory)?.sync_all()
        };
        rotate().map_err(|error| self.failed(&error))
    }

    /// Makes a file on the same file system the only checkpoint.
    pub fn replace_with(&mut self, file: &Path) -> anyhow::Result<()> {
        fs::rename(file, self.directory.join(STAGED))?;
        self.latest_is_sound = false;
        self.commit()?;
        match fs::remove_file(self.directory.join(PREVIOUS)) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }

    fn failed(&mut self, error: &io::Error) -> anyhow::Error {
        // On a full disk, half a checkpoint would take the room that the campaigns need.
        fs::remove_file(self.directory.join(STAGED)).ok();
        metrics::counter!("spoor_graph_checkpoint_failures_total").increment(1);
        let problem = format!("cannot write a checkpoint in {}: {error}", self.directory.display());
        anyhow::Error::msg(self.problem.insert(problem).clone())
    }
}

/// A whole checkpoint, open at its start.
pub struct Newest {
    pub file: File,
    path: PathBuf,
    /// Says so if a newer one is damaged.
    pub damage: Option<String>,
}

/// It needs no lock, since a checkpoint is never changed in place.
pub fn newest(directory: &Path) -> anyhow::Result<Option<Newest>> {
    let mut damage = None;
    for path in [LATEST, PREVIOUS].map(|name| directory.join(name)) {
        match File::open(&path).and_then(if_whole) {
            Ok(Some(file)) => return Ok(Some(Newest { file, path, damage })),
            Ok(None) => {
                metrics::counter!("spoor_graph_damaged_checkpoints_total").increment(1);
                tracing::error!(path = %path.display(), "a checkpoint is truncated or damaged");
                damage = Some(format!("{} is truncated or damaged, so the one before it is used", path.display()));
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error).with_context(|| format!("cannot read {}", path.display())),
        }
    }
    let directory = directory.display();
    anyhow::ensure!(
        damage.is_none(),
        "every checkpoint in {directory} is damaged; run `spoor restore`, or remove them to learn afresh"
    );
    Ok(None)
}

fn if_whole(mut file: File) -> io::Result<Option<File>> {
    /// The CRC-32 of any bytes that are followed by their own.
    const RESIDUE: u32 = 0x2144_df1c;
    let (mut checksum, mut buffer) = (crc32fast::Hasher::new(), vec![0; 1 << 18]);
    while let length @ 1.. = file.read(&mut buffer)? {
        checksum.update(&buffer[..length]);
    }
    file.rewind()?;
    Ok((checksum.finalize() == RESIDUE && file.metadata()?.len() > 4).then_some(file))
}

/// The detector's checkpoint and the bookmark.
fn split(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (rest, &length) = bytes.split_last_chunk::<4>()?.0.split_last_chunk()?;
    rest.split_at_checked(rest.len().checked_sub(u64::from_le_bytes(length).try_into().ok()?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(sequence: u64) -> Bookmark {
        Bookmark { position: Some(Position { sequence, stored_nanos: 7 }), ..Bookmark::default() }
    }

    fn restored(directory: &Path) -> anyhow::Result<(Option<(Vec<u8>, Bookmark)>, bool)> {
        let mut checkpoints = Checkpoints::open(directory)?;
        Ok((checkpoints.restore(|state| Ok(state.to_vec()))?, checkpoints.problem().is_some()))
    }

    #[test]
    fn any_flipped_byte_or_cut_gives_way_to_the_previous_checkpoint_and_two_stop_everything() {
        let directory = tempfile::tempdir().unwrap();
        let (directory, latest) = (directory.path(), directory.path().join(LATEST));
        assert_eq!(restored(directory).unwrap(), (None, false));
        let mut checkpoints = Checkpoints::open(directory).unwrap();
        checkpoints.save(b"first", &at(1)).unwrap();
        checkpoints.save(b"second", &at(2)).unwrap();
        checkpoints.stage(b"never committed", &at(3)).unwrap();
        assert!(restored(directory).unwrap_err().to_string().contains("in use by another spoor"));
        drop(checkpoints);
        assert_eq!(restored(directory).unwrap(), (Some((b"second".to_vec(), at(2))), false));

        let whole = fs::read(&latest).unwrap();
        for index in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[index] ^= 1;
            for damaged in [flipped, whole[..index].to_vec(), vec![0; index]] {
                fs::write(&latest, damaged).unwrap();
                assert_eq!(restored(directory).unwrap(), (Some((b"first".to_vec(), at(1))), true));
            }
        }

        // The damaged one must not take the place of the sound one.
        let mut checkpoints = Checkpoints::open(directory).unwrap();
        checkpoints.restore(|_| Ok(())).unwrap();
        checkpoints.save(b"third", &at(3)).unwrap();
        drop(checkpoints);
        fs::write(&latest, "").unwrap();
        assert_eq!(restored(directory).unwrap().0.unwrap().1, at(1));
        fs::write(directory.join(PREVIOUS), "").unwrap();
        assert!(restored(directory).unwrap_err().to_string().contains("every checkpoint"));
    }
}
