//! Hashes the files under a directory, and moves chosen ones to a locked folder and back. Nothing here runs a file.

mod folder;
mod vault;

use std::{
    io::{self, Read, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use folder::{Folder, Identity, identity};
use rustix::fs::FileType;
use sha2::{Digest, Sha256};
pub use vault::{Entry, Vault};

const MAX_DEPTH: usize = 200;

/// A plain file, as it was when it was hashed.
#[derive(Clone, Debug)]
pub struct Hashed {
    /// Absolute.
    pub path: PathBuf,
    pub sha256: String,
}

#[derive(Debug, Default)]
pub struct Scan {
    pub files: Vec<Hashed>,
    /// Links, devices, pipes and sockets.
    pub passed_over: usize,
    /// Their files are dealt with already, and could not be restored if they moved.
    pub other_vaults: Vec<PathBuf>,
    /// What could not be read, and why.
    pub problems: Vec<String>,
}

/// The absolute path of a directory that the user named. It may lie behind a link, but may not be one.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    // Without a final slash or dot, either of which would make the system follow a link.
    let path: PathBuf = path.components().collect();
    if path.symlink_metadata()?.is_symlink() {
        return Err(io::Error::other("it is a link, and Spoor follows none; name the directory itself"));
    }
    path.canonicalize()
}

/// Leaves out the directory `vault`, if it exists.
pub fn scan(directory: &Path, vault: &Path) -> io::Result<Scan> {
    let (path, mut scan) = (resolve(directory)?, Scan::default());
    let vault = vault.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
    scan.walk(&Folder::at(&path)?, &path, vault, 0)?;
    Ok(scan)
}

impl Scan {
    fn walk(&mut self, folder: &Folder, path: &Path, vault: Option<Identity>, depth: usize) -> io::Result<()> {
        if depth > MAX_DEPTH {
            return Err(io::Error::other(format!("it lies more than {MAX_DEPTH} directories deep")));
        }
        if Some(identity(&folder.0)?) == vault {
            return Ok(());
        }
        let mut names = folder.names()?;
        if vault::is_vault(folder)? {
            names.retain(|name| !vault::is_stored(name));
            self.other_vaults.push(path.to_owned());
        }
        for name in names {
            let path = path.join(&name);
            let mut visit = || {
                match folder.kind_of(&name)? {
                    FileType::Directory => self.walk(&folder.folder(&name)?, &path, vault, depth + 1)?,
                    FileType::RegularFile => {
                        let sha256 = copy_and_hash(&mut folder.read(&name)?, &mut io::sink())?;
                        self.files.push(Hashed { path: path.clone(), sha256 });
                    }
                    _ => self.passed_over += 1,
                }
                io::Result::Ok(())
            };
            if let Err(error) = visit() {
                self.problems.push(format!("{}: {error}", path.display()));
            }
        }
        Ok(())
    }
}

fn copy_and_hash(from: &mut impl Read, to: &mut impl Write) -> io::Result<String> {
    let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 1 << 16]);
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(format!("{:x}", hasher.finalize())),
            length => {
                hasher.update(&buffer[..length]);
                to.write_all(&buffer[..length])?;
            }
        }
    }
}
