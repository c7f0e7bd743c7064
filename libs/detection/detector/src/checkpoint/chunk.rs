//! The pieces that a checkpoint is written and read in: a document, or some rows of a table.

use std::{hash::Hash, ops::Range};

use foldhash::HashMap;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    columns::{Column, Columns},
    error::CheckpointError,
};

/// Small enough to stay in the processor's cache from encoding to the checksum and the write.
const CHUNK_BYTES: usize = 512 << 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub section: String,
    pub version: u32,
    /// A release that cannot read a durable section refuses the checkpoint. Any other section it drops.
    pub durable: bool,
    pub part: String,
    /// Empty for a document. The columns of a row's key come first, under `key`.
    #[serde(default)]
    pub columns: Vec<Column>,
    /// The rows in all chunks of the table if that is known, so that a reader can make room once.
    #[serde(default)]
    pub rows: usize,
}

#[derive(Clone, Copy)]
pub struct Chunk<'a> {
    pub header: &'a Header,
    pub body: &'a [u8],
}

/// Takes chunks in order: a file that is being written, or a state that is being read.
pub(super) type Sink<'a> = dyn FnMut(Chunk) -> Result<(), CheckpointError> + 'a;

fn columns_of<Key: Columns, Value: Columns>() -> Vec<Column> {
    let mut columns = Vec::new();
    Key::describe("key", &mut columns);
    Value::describe("", &mut columns);
    columns
}

/// Each column with its place in a row.
fn places(columns: &[Column]) -> Vec<(&Column, Range<usize>)> {
    let mut places = Vec::new();
    let mut start = 0;
    for column in columns {
        let end = start + column.column_type.width();
        places.push((column, start..end));
        start = end;
    }
    places
}

impl<'a> Chunk<'a> {
    pub fn part(self) -> &'a str {
        &self.header.part
    }

    pub fn document<T: DeserializeOwned>(self) -> Result<T, CheckpointError> {
        ciborium::from_reader(self.body).map_err(|error| self.unexpected(error.to_string()))
    }

    /// For a section that is one document.
    pub(crate) fn read_whole<T: DeserializeOwned>(self, part: &str, target: &mut T) -> Result<(), CheckpointError> {
        if self.part() == part {
            *target = self.document()?;
        }
        Ok(())
    }

    /// The rows with these columns, matched by name. A column that the chunk lacks is zero.
    pub fn project(self, wanted: &[Column]) -> Result<Vec<u8>, CheckpointError> {
        let (stored, wanted) = (places(&self.header.columns), places(wanted));
        let (Some((_, last_stored)), Some((_, last_wanted))) = (stored.last(), wanted.last()) else {
            return Err(self.unexpected("it is not a table".to_owned()));
        };
        // Pairs of source and target. Neighbours are copied together.
        let mut copies: Vec<(Range<usize>, Range<usize>)> = Vec::new();
        for (column, target) in &wanted {
            let Some((same_name, source)) = stored.iter().find(|(other, _)| other.name == column.name) else {
                continue;
            };
            if same_name.column_type != column.column_type {
                return Err(self.unexpected(format!("the column {} has another type", column.name)));
            }
            match copies.last_mut() {
                Some((last_source, last_target))
                    if (last_source.end, last_target.end) == (source.start, target.start) =>
                {
                    last_source.end = source.end;
                    last_target.end = target.end;
                }
                _ => copies.push((source.clone(), target.clone())),
            }
        }
        let stored_rows = self.body.chunks_exact(last_stored.end);
        let mut rows = vec![0; stored_rows.len() * last_wanted.end];
        for (stored_row, row) in stored_rows.zip(rows.chunks_exact_mut(last_wanted.end)) {
            for (source, target) in &copies {
                row[target.clone()].copy_from_slice(&stored_row[source.clone()]);
            }
        }
        Ok(rows)
    }

    pub(crate) fn for_each_row<Key: Columns, Value: Columns>(
        self,
        mut take: impl FnMut(Key, Value),
    ) -> Result<(), CheckpointError> {
        let wanted = columns_of::<Key, Value>();
        let projected;
        let rows = if self.header.columns == wanted {
            self.body
        } else {
            projected = self.project(&wanted)?;
            &projected
        };
        for row in rows.chunks_exact(Key::WIDTH + Value::WIDTH) {
            take(Key::read(&row[..Key::WIDTH]), Value::read(&row[Key::WIDTH..]));
        }
        Ok(())
    }

    pub(crate) fn fill_map<Key: Columns + Eq + Hash, Value: Columns>(
        self,
        map: &mut HashMap<Key, Value>,
    ) -> Result<(), CheckpointError> {
        map.reserve(self.header.rows.saturating_sub(map.len()));
        self.for_each_row(|key, value| drop(map.insert(key, value)))
    }

    fn unexpected(self, problem: String) -> CheckpointError {
        CheckpointError::Part { part: format!("{}.{}", self.header.section, self.header.part), problem }
    }
}

/// Writes the parts of one section.
pub(crate) struct SectionWriter<'a, 'b> {
    pub(super) header: Header,
    pub(super) sink: &'a mut Sink<'b>,
}

impl SectionWriter<'_, '_> {
    /// Writing a part again adds another chunk to it, which is how a long list stays out of memory.
    pub fn document(&mut self, part: &str, value: &impl Serialize) -> Result<(), CheckpointError> {
        let mut body = Vec::new();
        ciborium::into_writer(value, &mut body).map_err(|error| std::io::Error::other(error.to_string()))?;
        self.begin(part, Vec::new(), 0);
        self.send(&body)
    }

    /// The reader gets the rows in this order.
    pub fn table<'v, Key: Columns, Value: Columns + 'v>(
        &mut self,
        part: &str,
        rows: impl Iterator<Item = (Key, &'v Value)>,
    ) -> Result<(), CheckpointError> {
        self.begin(part, columns_of::<Key, Value>(), rows.size_hint().0);
        let mut body = Vec::new();
        for (key, value) in rows {
            let start = body.len();
            body.resize(start + Key::WIDTH + Value::WIDTH, 0);
            let (key_cells, value_cells) = body[start..].split_at_mut(Key::WIDTH);
            key.write(key_cells);
            value.write(value_cells);
            if body.len() >= CHUNK_BYTES {
                self.send(&body)?;
                body.clear();
            }
        }
        if body.is_empty() { Ok(()) } else { self.send(&body) }
    }

    pub fn map<Key: Columns + Copy, Value: Columns>(
        &mut self,
        part: &str,
        map: &HashMap<Key, Value>,
    ) -> Result<(), CheckpointError> {
        self.table(part, map.iter().map(|(key, value)| (*key, value)))
    }

    pub(super) fn begin(&mut self, part: &str, columns: Vec<Column>, rows: usize) {
        self.header.part = part.to_owned();
        self.header.columns = columns;
        self.header.rows = rows;
    }

    pub(super) fn send(&mut self, body: &[u8]) -> Result<(), CheckpointError> {
        (self.sink)(Chunk { header: &self.header, body })
    }
}
