//! Why a list of files could not be read.

use std::io;

use crate::Fault;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("cannot read {name}: {fault}")]
    Input { name: String, fault: Fault },
    #[error("cannot sort the flows in {}: {cause}. Set TMPDIR to a directory with room", std::env::temp_dir().display())]
    Spill { cause: io::Error },
}

impl From<io::Error> for ReadError {
    fn from(cause: io::Error) -> Self {
        Self::Spill { cause }
    }
}
