//! Why a source cannot be loaded.

pub(crate) const MAX_INDICATORS: usize = 5_000_000;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("not valid STIX or MISP JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error("JSON, but not a STIX bundle or MISP events with nothing before them")]
    Foreign,
    #[error("no line holds an address, a range, a domain or a hash")]
    NoIndicators,
    #[error("it reads like a notice and not like a list; in a list, put `#` before a remark")]
    Notice,
    #[error("it is empty; a list that is meant to be empty needs the line `# empty`")]
    Blank,
    #[error("it no longer lists anything, which counts after three days, or at once in a list with the line `# empty`")]
    Emptied,
    #[error("it no longer holds any list; if that is meant, give it one with the line `# empty`")]
    NoFiles,
    #[error("it ends in the middle of a line, so nothing is withdrawn until it has been read the same again")]
    CutShort,
    #[error("it has shrunk from {from} to {to} entries, which counts once it has been read the same again")]
    Shrunk { from: usize, to: usize },
    #[error("more than {MAX_INDICATORS} indicators in one source")]
    TooMany,
    #[error("a line is over the limit of 1 MiB")]
    LongLine,
    #[error("it is in use, but its copy cannot be saved: {0}")]
    Unsaved(std::io::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl LoadError {
    /// What the document lists can be used. Only what it leaves out is in doubt, until later loads bear that out.
    pub fn is_doubt(&self) -> bool {
        matches!(self, Self::Emptied | Self::CutShort | Self::Shrunk { .. })
    }
}
