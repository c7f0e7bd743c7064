//! A released sample is what users have on their disks, so it can never be written again.

use std::{collections::BTreeMap, fs};

use sha2::{Digest, Sha256};

use crate::sample::samples;

/// Each released version, with the SHA-256 of its lines in `released.sha256`. A release adds a row; none ever changes.
const RELEASED: [(&str, &str); 1] = [("0.1.0", "43e31d2ee16b0daa13cb136499d39615ea73520abf20cfe7712d0d9bda04931d")];

#[test]
fn released_samples_are_byte_for_byte_as_they_were_sealed() {
    let list = fs::read_to_string(samples().join("released.sha256")).unwrap();
    for (version, seal) in RELEASED {
        let lines: Vec<&str> = list.lines().filter(|line| line.contains(&format!("  {version}/"))).collect();
        assert_eq!(format!("{:x}", Sha256::digest(lines.join("\n"))), seal, "the list of {version} has changed");
        let sealed: BTreeMap<String, String> = lines
            .iter()
            .filter_map(|line| line.split_once("  "))
            .map(|(sum, path)| (path.into(), sum.into()))
            .collect();

        let mut found = BTreeMap::new();
        for entry in walkdir::WalkDir::new(samples().join(version)) {
            let path = entry.unwrap().into_path();
            if path.is_file() {
                let name = path.strip_prefix(samples()).unwrap().display().to_string();
                found.insert(name, format!("{:x}", Sha256::digest(fs::read(path).unwrap())));
            }
        }
        assert_eq!(found, sealed);
    }
    let is_known = |line: &str| RELEASED.iter().any(|(version, _)| line.contains(&format!("  {version}/")));
    assert!(list.lines().all(is_known), "add the new release to RELEASED");
}
