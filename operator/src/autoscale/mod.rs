//! How many GPU pods each tenant gets: measure its load, decide what it wants, and share out the budget.
//! Nothing here reads a clock or talks to the cluster.

mod budget;
mod decide;
mod meter;

pub use budget::{Budget, Request};
pub use decide::{Sample, decide};
pub use meter::{Meter, PodReport};
