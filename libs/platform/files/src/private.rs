//! Files and directories that only their owner can use, whatever the umask and the directory around them.

use std::{
    fs::{self, DirBuilder, File, OpenOptions, Permissions},
    io,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::Path,
};

pub(crate) const PRIVATE_FILE_MODE: u32 = 0o600;
const PRIVATE_DIRECTORY_MODE: u32 = 0o700;
const GROUP_AND_OTHERS: u32 = 0o077;

/// Options under which a new file is private. One that exists keeps its mode, until [`make_private`].
pub fn private_file_options() -> OpenOptions {
    let mut options = File::options();
    options.mode(PRIVATE_FILE_MODE);
    options
}

/// Like [`File::create`].
pub fn create_private_file(path: &Path) -> io::Result<File> {
    private_file_options().write(true).create(true).truncate(true).open(path)
}

/// Like [`fs::create_dir_all`]. A directory that exists is left as it is, since it may hold other things too.
pub fn create_private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(PRIVATE_DIRECTORY_MODE).create(path)
}

/// Takes away what the group and others may do with the entries of a directory that `is_ours` accepts by name, and
/// with all that is inside those. Links are not followed.
///
/// It goes on past a failure, and returns the first. Only a file's owner can change its mode, so a caller that reaches
/// its files through their group, as Kubernetes' `fsGroup` allows, should warn and carry on.
pub fn make_private(directory: &Path, is_ours: &dyn Fn(&str) -> bool) -> io::Result<()> {
    let mut outcome = Ok(());
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        if !is_ours(&entry.file_name().to_string_lossy()) {
            continue;
        }
        match restrict(&entry.path()) {
            // Another process may be replacing it.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            restricted => outcome = outcome.and(restricted),
        }
    }
    outcome
}

fn restrict(path: &Path) -> io::Result<()> {
    let metadata = fs::symlink_metadata(path)?;
    let mode = metadata.permissions().mode();
    if !metadata.is_symlink() && mode & GROUP_AND_OTHERS != 0 {
        fs::set_permissions(path, Permissions::from_mode(mode & !GROUP_AND_OTHERS))?;
    }
    if metadata.is_dir() { make_private(path, &|_| true) } else { Ok(()) }
}
