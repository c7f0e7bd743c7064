//! A small cache of the objects that belong to tenants.
//!
//! It keeps a few fields of each, so that ten thousand objects fit in a few megabytes, and never a Secret's data. The
//! answer to each write goes straight in, so the operator does not repeat a write because its watch is behind.

mod cache;
mod child;
mod partial_object;

pub use self::{
    cache::{Applied, Children, Entry, Inventory},
    child::{Child, Detail, Pod, Workload, hash_of},
    partial_object::{PartialObject, resource_version},
};
