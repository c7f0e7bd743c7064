//! An alert, which is a campaign as receivers get it, and the outside signals that it carries.

mod alert;
mod signal;

pub use alert::{AffectedAsset, Alert, UserOnHost};
pub use signal::{Signal, SignalKind};
