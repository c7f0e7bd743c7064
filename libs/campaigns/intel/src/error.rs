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
    #[error("more than {MAX_INDICATORS} indicators in one source")]
    TooMany,
    #[error("a line is over the limit of 1 MiB")]
    LongLine,
    #[error(transparent)]
    Io(#[from] std::io::Error),
}
