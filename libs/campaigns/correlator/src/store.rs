//! The SQLite database.

use std::{path::Path, time::Duration};

use rusqlite::{Connection, OpenFlags};

use crate::{
    StoreError,
    migrations::{self, FORMAT},
};

/// Its name in a state directory.
pub const DATABASE: &str = "campaigns.sqlite";

/// With no path, the database lives in memory.
pub(crate) fn open(path: Option<&Path>) -> Result<Connection, StoreError> {
    let mut database = path.map_or_else(Connection::open_in_memory, Connection::open)?;
    database.busy_timeout(Duration::from_secs(10))?;
    // Before anything is written, so that a newer database is left as it is.
    let found = database.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if found > FORMAT {
        return Err(StoreError::Format { found, supported: FORMAT });
    }
    database
        .execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16777216;")?;
    database.set_prepared_statement_cache_capacity(64);
    migrations::to_latest(&mut database)?;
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
