//! Training already runs a part of each batch on each core. Candle's own workers would spin against those, and only an
//! environment variable turns them off.

use std::{env, os::unix::process::CommandExt, process::Command};

use anyhow::Context;

const VARIABLE: &str = "CANDLE_NUM_THREADS";

/// Starts this command again with the variable set, unless it is. A running program cannot safely set its own.
pub fn ensure() -> anyhow::Result<()> {
    if env::var_os(VARIABLE).is_some() {
        return Ok(());
    }
    let error = Command::new(env::current_exe()?).args(env::args_os().skip(1)).env(VARIABLE, "1").exec();
    Err(error).with_context(|| format!("cannot restart with {VARIABLE}=1; set it and try again"))
}
