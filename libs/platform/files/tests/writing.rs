#![cfg(test)]

use std::{
    fs::{self, Permissions},
    io::Write,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use spoor_files::{Replacement, check_replaceable, make_private, replace_file, replace_private_file};

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

fn write_with_mode(path: &Path, mode: u32) {
    fs::write(path, "old").unwrap();
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[test]
fn a_replacement_that_is_not_committed_leaves_no_trace() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("report");
    fs::write(&path, "old").unwrap();
    Replacement::new(&path).unwrap().write_all(b"half of the n").unwrap();
    check_replaceable(&directory.path().join("new")).unwrap();
    assert!(check_replaceable(directory.path()).is_err());
    assert!(check_replaceable(&directory.path().join("missing/new")).is_err());
    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
}

#[test]
fn a_replacement_keeps_the_link_and_the_mode_unless_it_is_private() {
    let directory = tempfile::tempdir().unwrap();
    let (path, link) = (directory.path().join("report"), directory.path().join("link"));
    write_with_mode(&path, 0o640);
    symlink(&path, &link).unwrap();
    replace_file(&link, b"new").unwrap();
    assert!(link.is_symlink());
    assert_eq!((fs::read(&path).unwrap(), mode(&path)), (b"new".to_vec(), 0o640));
    replace_private_file(&path, b"secret").unwrap();
    assert_eq!(mode(&path), 0o600);
}

#[test]
fn only_the_named_entries_are_made_private() {
    let directory = tempfile::tempdir().unwrap();
    let path = |name: &str| directory.path().join(name);
    fs::create_dir(path("our-cache")).unwrap();
    for name in ["our-file", "our-cache/inner", "theirs"] {
        write_with_mode(&path(name), 0o664);
    }
    symlink(path("theirs"), path("our-link")).unwrap();
    make_private(directory.path(), &|name| name.starts_with("our-")).unwrap();
    let modes = ["our-file", "our-cache", "our-cache/inner", "theirs"].map(|name| mode(&path(name)));
    assert_eq!(modes, [0o600, 0o700, 0o600, 0o664]);
}
