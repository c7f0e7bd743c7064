//! The SQLite database. A row keeps its value as JSON in `body`, and its other columns exist to be searched.

use std::{path::Path, time::Duration};

use rusqlite::{Connection, OpenFlags, Params, config::DbConfig};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    StoreError,
    migrations::{self, FORMAT},
};

/// Its name in a state directory.
pub const DATABASE: &str = "campaigns.sqlite";
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);
/// Enough for every statement in this crate.
const CACHED_STATEMENTS: usize = 256;

pub(crate) struct Database(Connection);

impl Database {
    /// Brings the database up to the current format.
    pub fn new(mut connection: Connection) -> Result<Self, StoreError> {
        configure(&connection)?;
        // Before anything is written, so that a newer database is left as it is.
        let found = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        if found > FORMAT {
            return Err(StoreError::Format { found, supported: FORMAT });
        }
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16777216;",
        )?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        // Otherwise SQLite plans a statement again whenever it is given other values.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        migrations::to_latest(&mut connection)?;
        Ok(Self(connection))
    }

    /// It is rolled back unless it is committed. It may lie inside another.
    pub fn begin(&self) -> Result<Transaction<'_>, StoreError> {
        let rollback = if self.0.is_autocommit() { "ROLLBACK" } else { "ROLLBACK TO work; RELEASE work" };
        self.execute("SAVEPOINT work", [])?;
        Ok(Transaction { database: self, rollback: Some(rollback) })
    }

    /// Begins a transaction that writes nothing to the disk, however large it grows.
    pub fn begin_in_memory(&self) -> Result<(), StoreError> {
        Ok(self.0.execute_batch("PRAGMA cache_spill = OFF; BEGIN")?)
    }

    pub fn undo_in_memory(&self) -> Result<(), StoreError> {
        Ok(self.0.execute_batch("ROLLBACK; PRAGMA cache_spill = ON")?)
    }

    /// Returns how many rows it changed.
    pub fn execute(&self, statement: &str, parameters: impl Params) -> Result<usize, StoreError> {
        Ok(self.0.prepare_cached(statement)?.execute(parameters)?)
    }

    /// Returns the new row's number.
    pub fn insert(&self, statement: &str, parameters: impl Params) -> Result<i64, StoreError> {
        Ok(self.0.prepare_cached(statement)?.insert(parameters)?)
    }

    /// Runs a query whose one column is JSON.
    pub fn select<T: DeserializeOwned>(&self, query: &str, parameters: impl Params) -> Result<Vec<T>, StoreError> {
        let mut statement = self.0.prepare_cached(query)?;
        let mut values = Vec::new();
        for json in statement.query_map(parameters, |row| row.get::<_, String>(0))? {
            values.push(serde_json::from_str(&json?)?);
        }
        Ok(values)
    }

    /// Runs a query that gives one integer.
    pub fn number(&self, query: &str, parameters: impl Params) -> Result<i64, StoreError> {
        Ok(self.0.prepare_cached(query)?.query_row(parameters, |row| row.get(0))?)
    }

    /// The table `notes` holds single values by name.
    pub fn note<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, StoreError> {
        Ok(self.select("SELECT body FROM notes WHERE key = ?", [key])?.pop())
    }

    pub fn set_note(&self, key: &str, value: &impl Serialize) -> Result<(), StoreError> {
        self.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", [key, &serde_json::to_string(value)?])?;
        Ok(())
    }

    pub fn total_changes(&self) -> u64 {
        self.0.total_changes()
    }

    /// The size of the file system that holds it. `None` for a database in memory.
    pub fn volume_bytes(&self) -> Option<u64> {
        let volume = rustix::fs::statvfs(self.0.path()?).ok()?;
        Some(volume.f_blocks.saturating_mul(volume.f_frsize))
    }
}

/// rusqlite's own nest only under an exclusive borrow of the connection.
pub(crate) struct Transaction<'a> {
    database: &'a Database,
    /// `None` once it is committed.
    rollback: Option<&'static str>,
}

impl Transaction<'_> {
    pub fn commit(mut self) -> Result<(), StoreError> {
        self.database.execute("RELEASE work", [])?;
        self.rollback = None;
        Ok(())
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if let Some(rollback) = self.rollback {
            // After some errors, SQLite has already rolled it back.
            _ = self.database.0.execute_batch(rollback);
        }
    }
}

fn configure(connection: &Connection) -> Result<(), StoreError> {
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // A pod has no temporary directory, where SQLite would put a large statement's journal or a large sort.
    Ok(connection.pragma_update(None, "temp_store", "MEMORY")?)
}

/// Writes one moment of a database that may be in use to an empty file.
pub fn copy_database(from: &Path, to: &Path) -> Result<(), StoreError> {
    let connection = Connection::open_with_flags(from, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    configure(&connection)?;
    connection.execute("VACUUM INTO ?", [to.to_string_lossy()])?;
    Ok(())
}
