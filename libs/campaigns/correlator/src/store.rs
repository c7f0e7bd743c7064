//! The SQLite database.

use std::{path::Path, time::Duration};

use rusqlite::{Connection, ErrorCode, OpenFlags};

/// Its name in a state directory.
pub const DATABASE: &str = "campaigns.sqlite";
const FORMAT: u32 = 1;

const SCHEMA: &str = "
    -- Review items too. Every other column is derived from the body, for the queue to sort and filter by.
    CREATE TABLE campaigns (
        id TEXT PRIMARY KEY, raised INTEGER NOT NULL, updated INTEGER NOT NULL, review INTEGER NOT NULL,
        state TEXT NOT NULL, priority INTEGER NOT NULL, suppressed_until INTEGER, body TEXT NOT NULL);
    CREATE INDEX queue ON campaigns (state, priority, updated, id);
    CREATE INDEX campaigns_by_update ON campaigns (updated, review, state);
    CREATE INDEX campaigns_by_suppression ON campaigns (suppressed_until) WHERE suppressed_until IS NOT NULL;
    CREATE TABLE links (key TEXT, campaign TEXT, strong INTEGER NOT NULL, PRIMARY KEY (key, campaign)) WITHOUT ROWID;
    CREATE INDEX links_by_campaign ON links (campaign);
    CREATE TABLE findings (
        id TEXT PRIMARY KEY, campaign TEXT NOT NULL, host TEXT NOT NULL, time INTEGER NOT NULL, body TEXT NOT NULL);
    CREATE INDEX findings_by_campaign ON findings (campaign, time);
    CREATE INDEX findings_by_host ON findings (host, time);
    CREATE INDEX findings_by_time ON findings (time);
    CREATE TABLE signals (id TEXT PRIMARY KEY, host TEXT NOT NULL, time INTEGER NOT NULL, body TEXT NOT NULL);
    CREATE INDEX signals_by_host ON signals (host, time);
    CREATE TABLE logons (host TEXT, user TEXT, time INTEGER NOT NULL, PRIMARY KEY (host, user));
    CREATE TABLE machines (machine TEXT PRIMARY KEY, host TEXT NOT NULL, since INTEGER NOT NULL, body TEXT NOT NULL);
    CREATE INDEX machines_by_host ON machines (host, since);
    CREATE TABLE outbox (
        number INTEGER PRIMARY KEY AUTOINCREMENT, destination TEXT NOT NULL, id TEXT NOT NULL,
        not_before INTEGER NOT NULL DEFAULT 0, body TEXT NOT NULL);
    CREATE INDEX outbox_by_destination ON outbox (destination, number);
    CREATE TABLE requests (
        number INTEGER PRIMARY KEY AUTOINCREMENT, campaign TEXT NOT NULL, automatic_at INTEGER, body TEXT NOT NULL);
    CREATE INDEX requests_by_campaign ON requests (campaign);
    CREATE INDEX requests_by_automatic ON requests (automatic_at) WHERE automatic_at IS NOT NULL;
    CREATE TABLE audit (number INTEGER PRIMARY KEY AUTOINCREMENT, subject TEXT NOT NULL, body TEXT NOT NULL);
    CREATE INDEX audit_by_subject ON audit (subject);
    CREATE TABLE suppressions (number INTEGER PRIMARY KEY AUTOINCREMENT, expires INTEGER NOT NULL, body TEXT NOT NULL);
    CREATE TABLE notes (key TEXT PRIMARY KEY, body TEXT NOT NULL);
";

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the campaign database failed: {0}")]
    Database(rusqlite::Error),
    #[error("the campaign database is damaged; run `spoor restore`, or remove it to start with no campaigns")]
    Damaged,
    #[error("a stored row is unreadable: {0}")]
    Row(#[from] serde_json::Error),
    #[error("the campaign database has format {0}, and this Spoor reads format {FORMAT}; upgrade Spoor")]
    Format(u32),
    #[error("nothing has the id {0}")]
    Unknown(String),
    /// The caller asked for something that cannot be done.
    #[error("{0}")]
    Invalid(String),
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged,
            _ => Self::Database(error),
        }
    }
}

/// With no path, the database lives in memory.
pub(crate) fn open(path: Option<&Path>) -> Result<Connection, StoreError> {
    let mut database = path.map_or_else(Connection::open_in_memory, Connection::open)?;
    database.busy_timeout(Duration::from_secs(10))?;
    database
        .execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16777216;")?;
    database.set_prepared_statement_cache_capacity(64);
    let transaction = database.transaction()?;
    match transaction.pragma_query_value(None, "user_version", |row| row.get(0))? {
        0 => {
            transaction.execute_batch(SCHEMA)?;
            transaction.pragma_update(None, "user_version", FORMAT)?;
        }
        FORMAT => {}
        other => return Err(StoreError::Format(other)),
    }
    transaction.commit()?;
    Ok(database)
}

/// Writes one moment of a database that may be in use to an empty file.
pub fn copy_database(from: &Path, to: &Path) -> Result<(), StoreError> {
    let database = Connection::open_with_flags(from, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    database.busy_timeout(Duration::from_secs(10))?;
    Ok(database.execute("VACUUM INTO ?", [to.to_string_lossy()]).map(drop)?)
}

/// Runs a query whose one column is JSON.
pub(crate) fn bodies<T: serde::de::DeserializeOwned>(
    database: &Connection,
    query: &str,
    parameters: impl rusqlite::Params,
) -> Result<Vec<T>, StoreError> {
    let mut statement = database.prepare_cached(query)?;
    let rows = statement.query_map(parameters, |row| row.get::<_, String>(0))?;
    rows.map(|body| Ok(serde_json::from_str(&body?)?)).collect()
}

/// An id that depends on nothing but its content.
pub fn content_id(content: impl AsRef<[u8]>) -> String {
    data_encoding::HEXLOWER.encode(&ring::digest::digest(&ring::digest::SHA256, content.as_ref()).as_ref()[..12])
}
