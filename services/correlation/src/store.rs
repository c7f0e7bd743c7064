//! The SQLite database.

use std::{path::Path, time::Duration};

use rusqlite::Connection;

const FORMAT: u32 = 1;

const SCHEMA: &str = "
    CREATE TABLE campaigns (id TEXT PRIMARY KEY, raised INTEGER NOT NULL, updated INTEGER NOT NULL, body TEXT NOT NULL);
    CREATE INDEX campaigns_by_update ON campaigns (updated);
    CREATE TABLE links (key TEXT, campaign TEXT, strong INTEGER NOT NULL, PRIMARY KEY (key, campaign)) WITHOUT ROWID;
    CREATE INDEX links_by_campaign ON links (campaign);
    -- A finding with no campaign is in the review queue.
    CREATE TABLE findings (id TEXT PRIMARY KEY, campaign TEXT, time INTEGER NOT NULL, body TEXT NOT NULL);
    CREATE INDEX findings_by_campaign ON findings (campaign, time);
    CREATE INDEX findings_by_time ON findings (time);
    CREATE TABLE alerts (number INTEGER PRIMARY KEY, body TEXT NOT NULL);
    CREATE TABLE verdicts (subject TEXT PRIMARY KEY, judgement TEXT NOT NULL);
    CREATE TABLE position (only INTEGER PRIMARY KEY CHECK (only = 1), value TEXT NOT NULL);
";

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the campaign database failed: {0}")]
    Database(#[from] rusqlite::Error),
    #[error("a stored row is unreadable: {0}")]
    Row(#[from] serde_json::Error),
    #[error("the campaign database has format {0}, and this Spoor reads format {FORMAT}; upgrade Spoor")]
    Format(u32),
    #[error("no campaign or review item has the id {0}")]
    Unknown(String),
}

/// With no path, the database lives in memory.
pub(crate) fn open(path: Option<&Path>) -> Result<Connection, StoreError> {
    let mut database = path.map_or_else(Connection::open_in_memory, Connection::open)?;
    database.busy_timeout(Duration::from_secs(10))?;
    database.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")?;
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
