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
    #[error("it is empty; a list that is meant to be needs the line `# empty`")]
    Blank,
    #[error("it no longer lists anything; if that is meant, revoke the entries, or give a list the line `# empty`")]
    Emptied,
    #[error("it ends in the middle of a line, so it may be cut short; end it with a line break")]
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
