//! Every back end against the reference. The CUDA one runs on `kernels/emulator`, which needs a C++ compiler.
#![cfg(test)]

use std::{path::Path, process::Command};

use tempfile::TempDir;

fn check(arguments: &[&str], environment: &[(&str, &Path)]) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_spoor-kernel-check"));
    let output = command.args(arguments).envs(environment.iter().copied()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[test]
fn every_instruction_set_matches_the_reference() {
    let report = check(&["parity"], &[]).unwrap();
    assert_eq!(report.matches("model of width 64").count(), spoor_kernels::cpu::Cpu::variants().len(), "{report}");
}

#[test]
fn the_emulated_gpu_matches_the_reference_and_a_faulty_one_does_not() {
    let emulator = TempDir::new().unwrap();
    let build = concat!(env!("CARGO_MANIFEST_DIR"), "/../emulator/build");
    assert!(Command::new(build).arg(emulator.path()).status().unwrap().success());
    let with = |fault| {
        check(
            &["parity", "--cuda", "--crowd=40"],
            &[("LD_LIBRARY_PATH", emulator.path()), ("EMULATED_FAULT", Path::new(fault))],
        )
    };

    let report = with("").unwrap();
    assert!(
        report.starts_with("emulated GPU") && report.contains("model of width 21") && report.contains("crowd of 40"),
        "{report}"
    );
    for (fault, reason) in [("wrong", "differs by"), ("no-device", "no usable GPU"), ("old", "needs 8.0")] {
        assert!(with(fault).unwrap_err().contains(reason), "{fault}");
    }
}
