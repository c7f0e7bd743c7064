//! The code for `inference.proto` is committed, so that building Spoor does not mean building a protobuf compiler first.
#![cfg(test)]

use std::{fs, path::Path};

const GENERATED: &str = "spoor.inference.v1.rs";

#[test]
fn the_generated_code_is_up_to_date() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("proto");
    let scratch = tempfile::tempdir().unwrap();
    let descriptors = protox::compile(["inference.proto"], [&directory]).unwrap();
    tonic_prost_build::configure().bytes(".").out_dir(scratch.path()).compile_fds(descriptors).unwrap();
    let code = fs::read_to_string(scratch.path().join(GENERATED)).unwrap();
    if std::env::var_os("SPOOR_GENERATE").is_some() {
        fs::write(directory.join(GENERATED), &code).unwrap();
    }
    assert!(fs::read_to_string(directory.join(GENERATED)).unwrap() == code, "run `make generate`");
}
