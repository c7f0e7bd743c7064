//! The locked folder and its manifest.
//!
//! A file is copied, checked, synced and listed before its original goes, and the same on the way back. So a crash can
//! leave two copies, and never none.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fs::{DirBuilder, File, Permissions},
    io::{self, Read, Write},
    os::unix::{
        ffi::{OsStrExt, OsStringExt},
        fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown},
    },
    path::{Path, PathBuf},
    time::SystemTime,
};

use data_encoding::HEXLOWER;
use serde::{Deserialize, Serialize};
use spoor_types::{Time, malware::Attribution};

use super::{
    Hashed, copy_and_hash,
    folder::{Folder, identity},
    resolve,
};

const MANIFEST: &str = "manifest.jsonl";
const SUFFIX: &str = ".quarantined";
const FORMAT: u32 = 1;

/// A line of the manifest. The last one for an id holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    format: u32,
    pub id: u64,
    /// The file is in the vault, and not back in its place.
    pub held: bool,
    pub time: Time,
    pub path: String,
    /// The path's bytes, if they are not UTF-8.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    path_hex: Option<String>,
    pub sha256: String,
    pub group: Option<String>,
    pub risk: f32,
    mode: u32,
    owner: (u32, u32),
    modified: SystemTime,
}

pub struct Vault {
    folder: Folder,
    /// Locked for as long as it is open.
    manifest: File,
    entries: BTreeMap<u64, Entry>,
}

impl Entry {
    pub fn original(&self) -> PathBuf {
        let bytes = self.path_hex.as_ref().and_then(|hex| HEXLOWER.decode(hex.as_bytes()).ok());
        bytes.map_or_else(|| self.path.clone().into(), |bytes| OsString::from_vec(bytes).into())
    }

    fn stored_name(&self) -> OsString {
        format!("{}{SUFFIX}", self.id).into()
    }
}

/// Only one of this user's counts, so that nobody else can hide a file from a scan.
pub(super) fn is_vault(folder: &Folder) -> io::Result<bool> {
    let metadata = folder.0.metadata()?;
    let is_locked = metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o077 == 0;
    Ok(is_locked && folder.kind_of(MANIFEST.as_ref()).is_ok())
}

pub(super) fn is_stored(name: &OsStr) -> bool {
    name == MANIFEST || name.as_bytes().ends_with(SUFFIX.as_bytes())
}

/// Leaves nothing behind unless the copy is whole, has the hash, and is on the disk.
fn copy_checked(from: &mut File, folder: &Folder, name: &OsStr, sha256: &str) -> io::Result<File> {
    let mut copy = folder.create(name)?;
    let outcome = copy_and_hash(from, &mut copy).and_then(|found| match found == sha256 {
        true => copy.sync_all().and_then(|()| folder.0.sync_all()),
        false => Err(io::Error::other("it has changed since it was hashed")),
    });
    outcome.map(|()| copy).inspect_err(|_| drop(folder.remove(name)))
}

impl Vault {
    /// Makes the directory if there is none. One that exists must be empty or a vault.
    pub fn open(path: &Path) -> io::Result<Self> {
        match DirBuilder::new().mode(0o700).create(path) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
        let folder = Folder::at(&resolve(path)?)?;
        let (names, metadata) = (folder.names()?, folder.0.metadata()?);
        if !names.is_empty() && !names.iter().any(|name| name == MANIFEST) {
            return Err(io::Error::other("it holds other files; name a new or empty directory"));
        }
        // Whoever can write a manifest chooses where a restore writes.
        if metadata.uid() != rustix::process::geteuid().as_raw() || (!names.is_empty() && metadata.mode() & 0o022 != 0)
        {
            return Err(io::Error::other("another user owns it or can write to it"));
        }
        folder.0.set_permissions(Permissions::from_mode(0o700))?;
        let mut manifest = folder.append(MANIFEST.as_ref())?;
        manifest.try_lock().map_err(|_| io::Error::other("another Spoor is using it"))?;

        let mut bytes = Vec::new();
        manifest.read_to_end(&mut bytes)?;
        // A last line without its end was cut short, before the step that it records was taken.
        bytes.truncate(bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1));
        let mut entries = BTreeMap::new();
        for line in serde_json::Deserializer::from_slice(&bytes).into_iter::<serde_json::Value>() {
            let damaged = |error| io::Error::other(format!("its {MANIFEST} is damaged: {error}"));
            let line = line.map_err(damaged)?;
            if line["format"].as_u64() > Some(FORMAT.into()) {
                return Err(io::Error::other("a newer Spoor wrote it; upgrade Spoor"));
            }
            let entry = Entry::deserialize(line).map_err(damaged)?;
            entries.insert(entry.id, entry);
        }
        manifest.set_len(bytes.len() as u64)?;
        Ok(Self { folder, manifest, entries })
    }

    pub fn held(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values().filter(|entry| entry.held)
    }

    /// If this fails, the file is where it was.
    pub fn take(&mut self, file: &Hashed, verdict: &Attribution) -> io::Result<u64> {
        let (folder, name) = Folder::holding(&file.path)?;
        let mut original = folder.read(name)?;
        let metadata = original.metadata()?;
        let mut entry = Entry {
            format: FORMAT,
            id: self.entries.last_key_value().map_or(1, |(id, _)| id + 1),
            held: true,
            time: SystemTime::now().into(),
            path: file.path.display().to_string(),
            path_hex: file.path.to_str().is_none().then(|| HEXLOWER.encode(file.path.as_os_str().as_bytes())),
            sha256: file.sha256.clone(),
            group: verdict.group.clone(),
            risk: verdict.risk,
            mode: metadata.mode() & 0o7777,
            owner: (metadata.uid(), metadata.gid()),
            modified: metadata.modified()?.max(SystemTime::UNIX_EPOCH),
        };
        // A crash may have left a copy that was never listed.
        while self.folder.kind_of(&entry.stored_name()).is_ok() {
            entry.id += 1;
        }
        let copy = copy_checked(&mut original, &self.folder, &entry.stored_name(), &file.sha256)?;
        copy.set_permissions(Permissions::from_mode(0o400))?;
        self.record(&entry)?;

        let remove = || {
            let now = folder.read(name)?;
            let is_same =
                identity(&now)? == identity(&original)? && now.metadata()?.modified()? == metadata.modified()?;
            if is_same { folder.remove(name) } else { Err(io::Error::other("it has changed since it was hashed")) }
        };
        match remove() {
            Ok(()) => Ok(entry.id),
            Err(error) => self.release(entry).and(Err(error)),
        }
    }

    /// Puts a file back with its owner, permissions and time, unless something has taken its name.
    pub fn restore(&mut self, id: u64) -> io::Result<()> {
        let entry = self.held().find(|entry| entry.id == id).ok_or(io::ErrorKind::NotFound)?.clone();
        let path = entry.original();
        let (folder, name) = Folder::holding(&path)
            .map_err(|error| io::Error::other(format!("its directory is gone, or is now a link ({error})")))?;
        let restored = copy_checked(&mut self.folder.read(&entry.stored_name())?, &folder, name, &entry.sha256)?;
        // A program that runs as its owner must not come back as someone else's.
        let has_owner = fchown(&restored, Some(entry.owner.0), Some(entry.owner.1)).is_ok();
        restored.set_permissions(Permissions::from_mode(entry.mode & if has_owner { 0o7777 } else { 0o777 }))?;
        restored.set_modified(entry.modified)?;
        self.release(entry)
    }

    fn release(&mut self, entry: Entry) -> io::Result<()> {
        let entry = Entry { held: false, time: SystemTime::now().into(), ..entry };
        self.record(&entry)?;
        self.folder.remove(&entry.stored_name())
    }

    fn record(&mut self, entry: &Entry) -> io::Result<()> {
        let (line, length) = (serde_json::to_string(entry)? + "\n", self.manifest.metadata()?.len());
        let written = self.manifest.write_all(line.as_bytes()).and_then(|()| self.manifest.sync_all());
        written.inspect_err(|_| drop(self.manifest.set_len(length)))?;
        self.entries.insert(entry.id, entry.clone());
        Ok(())
    }
}
