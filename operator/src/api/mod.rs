//! The `TenantDetector` resource, and the kinds and labels of what it owns.

mod component;
mod inheritance;
mod kind;
mod labels;
mod spec;
mod status;
mod stored;

pub use self::{
    component::Component,
    inheritance::{MergedList, OmittedDefault},
    kind::Kind,
    labels::*,
    spec::*,
    status::*,
    stored::StoredTenant,
};
