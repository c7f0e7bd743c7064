//! Alerts as CEF, LEEF, OCSF or JSON, sent by syslog, webhook, Splunk HEC or Kafka.
//!
//! Nothing here queues or retries: a [`Destination`] tries once, and says what kind of failure it met.

mod format;
mod transport;

pub use format::render;
pub use transport::{Destination, Failure, Message};
