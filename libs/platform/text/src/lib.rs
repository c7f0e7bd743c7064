//! Text on its way in and out: what is safe to print, and the names of enums' values.

mod byte_size;
mod comment;
mod name;
mod printable;

pub use byte_size::byte_size;
pub use comment::without_comment;
pub use name::{by_name, name_of};
pub use printable::{printable, unmarked};
