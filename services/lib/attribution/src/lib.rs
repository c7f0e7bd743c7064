//! Attributes malware to threat groups, from VirusTotal reports.
//!
//! A [`Report`] links a sample to nodes of many kinds. A [`Model`] holds the graph of known samples and a graph
//! attention network, which judges a new sample by its paths to each candidate group. With the `fit` feature, a
//! `Recipe` trains one and `evaluate` measures it.

mod catalogue;
#[cfg(feature = "fit")]
pub mod evaluate;
pub mod explain;
#[cfg(feature = "fit")]
mod fit;
mod graph;
mod input;
mod labels;
mod model;
pub mod quarantine;
pub mod report;
mod shelf;
pub mod simulate;
mod spreadsheet;
pub mod virustotal;

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
};

pub use catalogue::{Actor, Catalogue, CatalogueError, CatalogueLoader, Software};
#[cfg(feature = "fit")]
pub use fit::{Balance, DEFAULT_MIN_PROBABILITY, MAX_GROUPS, MAX_SAMPLES, Recipe, Trained, TrainingError};
pub use labels::{Label, Labels, read_hashes};
pub use model::{FILE_NAME, Model, ModelError, risk::DEFAULT_RISK_THRESHOLD};
pub use report::{Omission, Report, parse_hash};
pub use shelf::Shelf;

/// A reader finds the old content or the new, whenever this is cut short.
pub fn replace_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let directory = path.parent().unwrap_or(Path::new("."));
    let mut file = tempfile::Builder::new().make_in(directory, |path| File::create_new(path))?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}
