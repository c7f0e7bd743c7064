//! An alert, which is a campaign as receivers get it, the outside signals that it carries, and its form in a terminal.

mod alert;
mod alert_text;
mod file_text;
mod signal;
mod totals;
mod traffic_text;

pub use alert::{AffectedAsset, Alert, News, UserOnHost};
pub use alert_text::as_text;
pub use file_text::{describe_platforms, file_as_text};
pub use signal::{Signal, SignalKind};
pub use totals::Totals;
pub use traffic_text::describe_traffic;
