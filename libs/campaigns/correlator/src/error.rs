use rusqlite::ErrorCode;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the campaign database failed: {0}")]
    Database(rusqlite::Error),
    #[error(
        "the campaign database is damaged; run `spoor restore`, or remove it to start with no campaigns or verdicts"
    )]
    Damaged,
    #[error("a stored row is unreadable: {0}")]
    Row(#[from] serde_json::Error),
    #[error("the campaign database has format {found}, and this Spoor reads format {supported}; upgrade Spoor")]
    Format { found: u32, supported: u32 },
    #[error("cannot upgrade the campaign database, which is left as it was: {0}; run `spoor restore`")]
    Migration(rusqlite_migration::Error),
    #[error("nothing has the id {0}")]
    Unknown(String),
    /// The caller asked for something that cannot be done.
    #[error("{0}")]
    Invalid(String),
    /// What the caller asked for does not fit how things stand now.
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Bug(String),
}

impl StoreError {
    /// Any other error may be caused by what was to be stored, whatever SQLite calls it.
    pub fn is_disk_full(&self) -> bool {
        matches!(self, Self::Database(error) if error.sqlite_error_code() == Some(ErrorCode::DiskFull))
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged,
            _ => Self::Database(error),
        }
    }
}

impl From<rusqlite_migration::Error> for StoreError {
    fn from(error: rusqlite_migration::Error) -> Self {
        match error {
            // Such as a full disk. The library's own message would quote the whole migration.
            rusqlite_migration::Error::RusqliteError { err, .. } => err.into(),
            other => Self::Migration(other),
        }
    }
}
