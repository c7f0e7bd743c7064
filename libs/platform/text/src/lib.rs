//! Text on its way in and out: what is safe to print, and the names of enums' values.

mod name;
mod printable;

pub use name::{by_name, name_of};
pub use printable::{printable, unmarked};
