//! How state is stored, so that it can change from one release to the next.
//!
//! A checkpoint is a list of named *sections*, each with a version. A section has named *parts*: a part is either a
//! table, whose columns have names, or a CBOR document, whose fields have names. Whatever a file lacks takes its
//! default. So adding a section, a part, a column or a field needs no new version; changing a meaning needs a new name,
//! or a new version of the section and a migration.
//!
//! Parts are cut into *chunks*, and written and read as a stream, since a large tenant has no room for a second copy of
//! its state. The public items let tools and tests read and rewrite chunks without knowing what they hold.

mod chunk;
mod columns;
mod error;
mod file;
mod format_1;
pub(crate) mod raw;
mod sections;
pub(crate) mod vectors;

pub(crate) use chunk::SectionWriter;
pub use chunk::{Chunk, Header};
pub use columns::{Column, ColumnType};
pub(crate) use columns::{Columns, columns, describe_field, width_of};
pub use error::CheckpointError;
pub use file::{ChunkWriter, read_chunks};
pub(crate) use sections::{Durability, Section, Stored, read, write};
