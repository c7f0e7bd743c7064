//! The layout of a checkpoint file.
//!
//! A file is the detector's checkpoint, a [`super::Bookmark`], the bookmark's length, and a CRC-32 of all that.
//! Every format must end in that CRC, which is how a newer file is told from a damaged one.

use std::{
    fs::File,
    io::{self, ErrorKind, Read, Seek, SeekFrom, Write},
    path::Path,
};

use spoor_detector::DetectorState;

/// What a checkpoint file is written for.
pub trait State {
    fn store(&self, target: &mut dyn Write) -> io::Result<()>;
}

impl State for DetectorState {
    fn store(&self, target: &mut dyn Write) -> io::Result<()> {
        self.write(target)
    }
}

/// The file is still to be synced.
pub(super) fn write(path: &Path, state: &dyn State, bookmark: &[u8]) -> io::Result<File> {
    let mut target = Summed(spoor_files::create_private_file(path)?, crc32fast::Hasher::new());
    state.store(&mut target)?;
    target.write_all(bookmark)?;
    target.write_all(&(bookmark.len() as u64).to_le_bytes())?;
    let Summed(mut file, checksum) = target;
    file.write_all(&checksum.finalize().to_le_bytes()).map(|()| file)
}

struct Summed(File, crc32fast::Hasher);

impl Write for Summed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&length| self.1.update(&bytes[..length]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub(super) fn if_whole(mut file: File) -> io::Result<Option<File>> {
    /// The CRC-32 of any bytes that are followed by their own.
    const RESIDUE: u32 = 0x2144_df1c;
    let (mut checksum, mut buffer) = (crc32fast::Hasher::new(), vec![0; 1 << 18]);
    while let length @ 1.. = file.read(&mut buffer)? {
        checksum.update(&buffer[..length]);
    }
    file.rewind()?;
    Ok((checksum.finalize() == RESIDUE && file.metadata()?.len() > 4).then_some(file))
}

/// The length of the detector's checkpoint, and the bookmark that follows it. Leaves the file at its start.
pub(super) fn read_bookmark(file: &mut File) -> io::Result<(u64, Vec<u8>)> {
    let mut length = [0; 8];
    let end = file.metadata()?.len().checked_sub(12).ok_or(ErrorKind::UnexpectedEof)?;
    file.seek(SeekFrom::Start(end)).and_then(|_| file.read_exact(&mut length))?;
    let start = end.checked_sub(u64::from_le_bytes(length)).ok_or(ErrorKind::UnexpectedEof)?;
    let mut bookmark = vec![0; (end - start) as usize];
    file.seek(SeekFrom::Start(start)).and_then(|_| file.read_exact(&mut bookmark))?;
    file.rewind().map(|()| (start, bookmark))
}
