//! Lets tests read what Spoor 0.1.0 stored, from `samples/`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

pub const FORWARDER_ID: &str = "4adda917e9928635";

pub fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../samples/0.1.0").join(name)
}

pub fn copy_of_spool() -> tempfile::TempDir {
    let copy = tempfile::tempdir().unwrap();
    for entry in fs::read_dir(path("forwarder/spool")).unwrap() {
        let entry = entry.unwrap();
        fs::write(copy.path().join(entry.file_name()), fs::read(entry.path()).unwrap()).unwrap();
    }
    copy
}

/// The value under a key of the key-value bucket.
pub fn bucket_value(key: &str) -> Vec<u8> {
    let text = fs::read_to_string(path("nats/KV_templates.jsonl")).unwrap();
    let mut entries = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let entry = entries.find(|entry| entry["subject"] == format!("$KV.templates.{key}")).unwrap();
    data_encoding::BASE64.decode(entry["payload"].as_str().unwrap().as_bytes()).unwrap()
}
