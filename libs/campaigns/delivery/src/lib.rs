//! Alerts as CEF, LEEF, OCSF or JSON, sent by syslog, webhook, Splunk HEC or Kafka.
//!
//! Nothing here queues or retries: a [`Destination`] tries once, and says what kind of failure it met.

mod destination;
mod format;
mod shorten;
mod transport;

pub use destination::{Cause, Destination, Failure, Message};
pub use format::render;
