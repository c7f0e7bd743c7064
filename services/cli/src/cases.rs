//! Labelled traffic on disk.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use spoor_simulator::truth::Truth;
use spoor_training::{Case, labels};

use crate::input::{FormatArgs, InputArgs};

const TRUTH: &str = "truth.json";

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Labelled traffic")]
pub struct CaseArgs {
    /// A directory with flow files and a truth.json, or a directory of such directories.
    #[arg(value_name = "CASE")]
    cases: Vec<PathBuf>,
    /// A labelled .binetflow file of the CTU-13 data set. May be repeated.
    #[arg(long, value_name = "FILE")]
    ctu13: Vec<PathBuf>,
    /// The flows and the red team file of LANL's multi-source data set.
    #[arg(long, num_args = 2, value_names = ["FLOWS", "REDTEAM"])]
    lanl: Vec<PathBuf>,
    #[command(flatten)]
    format: FormatArgs,
}

impl CaseArgs {
    pub fn load(&self) -> Result<Vec<Case>> {
        let mut cases = Vec::new();
        for path in &self.cases {
            let directories = if path.join(TRUTH).exists() { vec![path.clone()] } else { entries(path)? };
            let before = cases.len();
            for directory in directories.iter().filter(|directory| directory.join(TRUTH).exists()) {
                let file = directory.join(TRUTH);
                let read = || anyhow::Ok(serde_json::from_str(spoor_text::unmarked(&fs::read_to_string(&file)?))?);
                let flows = entries(directory)?.into_iter().filter(|entry| *entry != file).collect();
                cases.push(self.case(directory, read().with_context(|| file.display().to_string())?, flows));
            }
            ensure!(cases.len() > before, "{}: there is no {TRUTH} in it, or in a directory in it", path.display());
        }
        for path in &self.ctu13 {
            cases.push(self.case(path, labels::ctu13::truth(path)?, vec![path.clone()]));
        }
        for pair in self.lanl.chunks_exact(2) {
            cases.push(labels::lanl::case(&pair[0], &pair[1])?);
        }
        Ok(cases)
    }

    fn case(&self, named_after: &Path, truth: Truth, paths: Vec<PathBuf>) -> Case {
        let input = InputArgs { paths, format: self.format.clone() };
        let name = named_after.file_name().unwrap_or(named_after.as_os_str()).to_string_lossy().into_owned();
        Case::new(name, truth, move |sink| input.sort()?.for_each("scoring", |flows, _| sink(flows)))
    }
}

fn entries(directory: &Path) -> Result<Vec<PathBuf>> {
    let list = fs::read_dir(directory).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = list.with_context(|| format!("cannot list {}", directory.display()))?;
    paths.sort();
    Ok(paths)
}
