//! A model's one file: a mark, the number of its format, and a zstd frame with a checksum.

use std::{
    borrow::Cow,
    fs,
    io::{self, Read, Write},
    path::Path,
};

use serde::{Deserialize, Serialize};
use spoor_model::{Calibration, ParameterFile, Parameters};

use super::{Card, Model, judge::Judge, network::Network};
use crate::graph::{Graph, Known};

pub const FILE_NAME: &str = "model.spoor";

const MARK: &[u8] = b"spoor malware model\n";
/// Nodes are derived from the stored reports, so a change to the features needs a new format too.
const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 256 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a malware model; those come from `spoor malware train`")]
    Foreign,
    #[error("the model has format {0}, and this Spoor reads format {FORMAT}; upgrade Spoor, or train it again")]
    Format(u32),
    #[error("the model is damaged ({0}); copy or train it again")]
    Damaged(String),
}

#[derive(Serialize, Deserialize)]
struct Stored<'a, K> {
    known: K,
    weights: Cow<'a, [f32]>,
    /// Safetensors.
    parameters: Vec<u8>,
    calibration: Calibration,
    card: Card,
}

fn damaged(cause: impl ToString) -> ModelError {
    ModelError::Damaged(cause.to_string())
}

impl Model {
    /// From its directory, or from the file itself.
    pub fn load(path: &Path) -> Result<Self, ModelError> {
        Self::from_bytes(&fs::read(if path.is_dir() { path.join(FILE_NAME) } else { path.to_owned() })?)
    }

    /// Replaces any model in the directory in one step.
    pub fn save(&self, directory: &Path) -> io::Result<()> {
        fs::create_dir_all(directory)?;
        crate::replace_file(&directory.join(FILE_NAME), &self.to_bytes()?)
    }

    pub fn to_bytes(&self) -> io::Result<Vec<u8>> {
        let stored = Stored {
            known: &self.graph.known,
            weights: Cow::Borrowed(&self.weights),
            parameters: ParameterFile::write(&self.judge.parameters, String::new()).map_err(io::Error::other)?,
            calibration: self.judge.calibration.clone(),
            card: self.card.clone(),
        };
        let body = postcard::to_stdvec(&stored).map_err(io::Error::other)?;
        if body.len() as u64 >= MAX_BYTES {
            return Err(io::Error::other(format!("a model may hold {} MiB; train on fewer reports", MAX_BYTES >> 20)));
        }
        let mut encoder = zstd::Encoder::new([MARK, &FORMAT.to_le_bytes()].concat(), 3)?;
        encoder.include_checksum(true)?;
        encoder.write_all(&body)?;
        encoder.finish()
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ModelError> {
        let (format, frame) =
            bytes.strip_prefix(MARK).and_then(<[u8]>::split_first_chunk).ok_or(ModelError::Foreign)?;
        if u32::from_le_bytes(*format) != FORMAT {
            return Err(ModelError::Format(u32::from_le_bytes(*format)));
        }
        let mut body = Vec::new();
        zstd::Decoder::new(frame)?.take(MAX_BYTES).read_to_end(&mut body).map_err(damaged)?;
        let Stored::<Known> { known, weights, parameters, calibration, card } =
            postcard::from_bytes(&body).map_err(damaged)?;

        let labelled = known.groups.iter().try_fold(0_usize, |total, group| total.checked_add(group.samples));
        let is_whole = labelled.is_some_and(|labelled| (1..=known.samples.len()).contains(&labelled))
            && weights.len() == known.samples.len() * known.groups.len()
            && weights.iter().all(|weight| weight.is_finite());
        if !is_whole {
            return Err(damaged("its parts do not fit together"));
        }
        let (file, mut parameters) = (ParameterFile::read(&parameters).map_err(damaged)?, Parameters::new());
        Network::build(&mut |request| {
            let parameter = file.parameter(&request).ok_or_else(|| damaged(&request.name))?;
            parameters.insert(request.name, parameter);
            Ok::<_, ModelError>(())
        })?;
        let judge = Judge::new(parameters, calibration).map_err(damaged)?;
        Ok(Self { graph: Graph::new(known), weights: weights.into_owned(), judge, card })
    }
}
