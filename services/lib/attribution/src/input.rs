//! From paths to text.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

/// What is parsed in one piece: a line, a JSON document or a table.
pub(crate) const MAX_DOCUMENT_BYTES: u64 = 256 << 20;

/// The path itself, or every visible file under it, in order of name.
pub(crate) fn files_under(path: &Path) -> io::Result<Vec<PathBuf>> {
    if path == Path::new("-") || !path.metadata()?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = walkdir::WalkDir::new(path).follow_links(true).min_depth(1).sort_by_file_name().into_iter();
    let visible = entries.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    // A link may lead nowhere, or back to a directory above it.
    let is_idle_link =
        |error: &walkdir::Error| error.loop_ancestor().is_some() || error.path().is_some_and(Path::is_symlink);
    let paths = visible
        .filter(|entry| !entry.as_ref().is_err_and(is_idle_link))
        .map(|entry| Ok(entry?.into_path()))
        .collect::<io::Result<Vec<_>>>()?;
    Ok(paths.into_iter().filter(|path| path.is_file()).collect())
}

pub(crate) fn open(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    Ok(if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
}

/// Decompressed, and in UTF-8 if a byte order mark says what it is in.
pub(crate) fn text<'a>(source: impl Read + Send + 'a) -> io::Result<impl Read + 'a> {
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    Ok(decoder
        .utf8_passthru(true)
        .strip_bom(true)
        .build(spoor_files::decompressed(source, spoor_files::Expansion::FILE)?))
}

pub(crate) fn whole(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let length = source.take(MAX_DOCUMENT_BYTES).read_to_end(&mut bytes)?;
    if length as u64 == MAX_DOCUMENT_BYTES { Err(too_large()) } else { Ok(bytes) }
}

pub(crate) fn too_large() -> io::Error {
    io::Error::other(format!("one line or document may have {} MiB", MAX_DOCUMENT_BYTES >> 20))
}
