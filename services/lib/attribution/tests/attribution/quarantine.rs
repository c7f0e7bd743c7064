//! On harmless text files.

use std::{
    ffi::OsStr,
    fs::{self, Permissions},
    os::unix::{
        ffi::OsStrExt,
        fs::{PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
};

use spoor_attribution::{
    Report,
    quarantine::{Hashed, Vault, scan},
};
use tempfile::TempDir;

use crate::fixtures::MODEL;

const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

struct Scene {
    root: PathBuf,
    vault: Vault,
    _directory: TempDir,
}

impl Scene {
    fn new() -> Self {
        let directory = TempDir::new().unwrap();
        let root = directory.path().canonicalize().unwrap();
        ["files/inner", "outside"].into_iter().for_each(|name| fs::create_dir_all(root.join(name)).unwrap());
        fs::write(root.join("outside/a"), "abc").unwrap();
        Self { vault: Vault::open(&root.join("files/vault")).unwrap(), root, _directory: directory }
    }

    fn file(&self, name: impl AsRef<Path>) -> Hashed {
        let path = self.root.join("files").join(name);
        fs::write(&path, "abc").unwrap();
        Hashed { path, sha256: ABC.into() }
    }

    fn take(&mut self, file: &Hashed) -> std::io::Result<u64> {
        self.vault.take(file, &MODEL.attribute(&Report::default(), 0.0))
    }
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o7777
}

#[test]
fn a_scan_hashes_plain_files_and_nothing_behind_a_link_or_in_the_vault() {
    let scene = Scene::new();
    let (files, file) = (scene.root.join("files"), scene.file("inner/a"));
    symlink(scene.root.join("outside"), files.join("folder-link")).unwrap();
    symlink(scene.root.join("outside/a"), files.join("file-link")).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, files.join("pipe"), rustix::fs::Mode::RWXU).unwrap();
    let found = scan(&files, &files.join("vault")).unwrap();
    assert_eq!(
        found.files.iter().map(|each| (&each.path, each.sha256.as_str())).collect::<Vec<_>>(),
        [(&file.path, ABC)]
    );
    assert_eq!((found.passed_over, found.problems.len()), (3, 0));
    for link in ["folder-link", "folder-link/", "folder-link/."] {
        assert!(scan(&files.join(link), &files.join("vault")).unwrap_err().to_string().contains("is a link"));
    }
}

#[test]
fn a_scan_leaves_another_vault_alone_unless_others_can_write_to_it() {
    let mut scene = Scene::new();
    let (files, file) = (scene.root.join("files"), scene.file("a"));
    scene.take(&file).unwrap();
    let found = scan(&files, &scene.root.join("elsewhere")).unwrap();
    assert_eq!((found.files.len(), found.other_vaults), (0, vec![files.join("vault")]));
    fs::set_permissions(files.join("vault"), Permissions::from_mode(0o777)).unwrap();
    assert_eq!(scan(&files, &scene.root.join("elsewhere")).unwrap().files.len(), 2);
}

#[test]
fn a_file_is_locked_away_and_comes_back_as_it_was() {
    let mut scene = Scene::new();
    let files = [scene.file(OsStr::from_bytes(b"odd \xff\n")), scene.file("inner/twin")];
    fs::set_permissions(&files[0].path, Permissions::from_mode(0o751)).unwrap();
    let modified = files[0].path.metadata().unwrap().modified().unwrap();
    assert_eq!(files.each_ref().map(|file| scene.take(file).unwrap()), [1, 2]);
    let path = scene.root.join("files/vault");
    assert!(files.iter().all(|file| !file.path.exists()));
    assert_eq!([mode(&path), mode(&path.join("1.quarantined"))], [0o700, 0o400]);
    assert!(Vault::open(&path).err().unwrap().to_string().contains("another Spoor"));

    // A later run, after a crash cut a line short.
    drop(scene.vault);
    fs::write(path.join("manifest.jsonl"), fs::read_to_string(path.join("manifest.jsonl")).unwrap() + "{\"form")
        .unwrap();
    Vault::open(&path).unwrap().restore(1).unwrap();
    assert_eq!((fs::read(&files[0].path).unwrap(), mode(&files[0].path)), (b"abc".to_vec(), 0o751));
    assert_eq!(files[0].path.metadata().unwrap().modified().unwrap(), modified);
    assert_eq!(
        Vault::open(&path).unwrap().held().map(|entry| entry.original()).collect::<Vec<_>>(),
        [files[1].path.clone()]
    );
    assert!(!path.join("1.quarantined").exists());
}

#[test]
fn what_changed_since_the_scan_is_left_alone() {
    let mut scene = Scene::new();
    let (edited, replaced, moved) = (scene.file("edited"), scene.file("replaced"), scene.file("inner/a"));
    fs::write(&edited.path, "new work").unwrap();
    fs::remove_file(&replaced.path).and_then(|()| symlink(scene.root.join("outside/a"), &replaced.path)).unwrap();
    let inner = scene.root.join("files/inner");
    fs::remove_dir_all(&inner).and_then(|()| symlink(scene.root.join("outside"), &inner)).unwrap();
    assert!([&edited, &replaced, &moved].into_iter().all(|file| scene.take(file).is_err() && file.path.exists()));
    assert_eq!(fs::read_dir(scene.root.join("files/vault")).unwrap().count(), 1);
}

#[test]
fn a_restore_overwrites_nothing_and_follows_no_link() {
    let mut scene = Scene::new();
    let files = ["taken", "linked", "inner/b"].map(|name| scene.file(name));
    let numbers = files.each_ref().map(|file| scene.take(file).unwrap());
    fs::write(&files[0].path, "new work").unwrap();
    symlink(scene.root.join("outside/new"), &files[1].path).unwrap();
    let inner = scene.root.join("files/inner");
    fs::remove_dir(&inner).and_then(|()| symlink(scene.root.join("outside"), &inner)).unwrap();
    assert!(numbers.into_iter().all(|number| scene.vault.restore(number).is_err()));
    assert_eq!(fs::read_to_string(&files[0].path).unwrap(), "new work");
    assert_eq!((fs::read_dir(scene.root.join("outside")).unwrap().count(), scene.vault.held().count()), (1, 3));
}

#[test]
fn a_directory_with_other_files_or_a_newer_manifest_is_no_vault() {
    let scene = Scene::new();
    let (outside, before) = (scene.root.join("outside"), mode(&scene.root.join("outside")));
    assert!(Vault::open(&outside).err().unwrap().to_string().contains("holds other files"));
    assert_eq!(mode(&outside), before);
    drop(scene.vault);
    fs::write(scene.root.join("files/vault/manifest.jsonl"), "{\"format\": 2}\n").unwrap();
    assert!(Vault::open(&scene.root.join("files/vault")).err().unwrap().to_string().contains("upgrade Spoor"));
}
