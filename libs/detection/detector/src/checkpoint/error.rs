use std::io;

#[derive(Debug, thiserror::Error)]
pub enum CheckpointError {
    #[error("not a Spoor checkpoint")]
    Foreign,
    #[error("the checkpoint has format {0}, which is newer than this Spoor reads; upgrade Spoor")]
    Format(u32),
    #[error(
        "the checkpoint has version {version} of the section `{section}`, which this Spoor cannot read; upgrade Spoor"
    )]
    Section { section: String, version: u32 },
    #[error("the checkpoint's `{part}` is not what this Spoor expects under that name: {problem}")]
    Part { part: String, problem: String },
    #[error("the checkpoint is truncated or damaged")]
    Damaged,
    #[error("the checkpoint cannot be read: {0}")]
    Io(io::Error),
}

impl From<io::Error> for CheckpointError {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof { Self::Damaged } else { Self::Io(error) }
    }
}
