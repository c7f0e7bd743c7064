//! Files as people save them: compressed, and tables under any delimiter.

mod compression;
mod table;

pub use compression::{Counted, Expansion, decompressed};
pub use table::{Row, Table, heading_key, line_of};
