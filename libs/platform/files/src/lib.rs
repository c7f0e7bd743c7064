//! Files as people save them: compressed, and tables under any delimiter.

mod compression;
mod replace;
mod table;
mod watch;

pub use compression::{Counted, Expansion, decompressed};
pub use replace::replace_file;
pub use table::{Row, Table, heading_key, line_of};
pub use watch::{FileWatch, Reloading};
