//! The protocols that carry a message, one in each file.

mod http_output;
#[cfg(feature = "kafka")]
mod kafka;
mod splunk;
mod syslog;
mod webhook;

use spoor_http::{Egress, OutboundError};
use spoor_settings::{Output, OutputKind};

use crate::destination::Destination;

impl dyn Destination {
    /// Checks the settings and reads their Secrets. It connects to nothing.
    pub fn open(output: &Output, egress: &Egress) -> Result<Box<Self>, OutboundError> {
        Ok(match output.kind {
            OutputKind::Syslog => syslog::open(output, egress)?,
            OutputKind::Webhook => Box::new(webhook::Webhook::new(output, egress)?),
            OutputKind::Splunk => Box::new(splunk::Splunk::new(output, egress)?),
            #[cfg(feature = "kafka")]
            OutputKind::Kafka => Box::new(kafka::Kafka::new(output, egress)?),
            #[cfg(not(feature = "kafka"))]
            OutputKind::Kafka => {
                return Err(OutboundError::Setting("this spoor was built without `--features kafka`".into()));
            }
        })
    }
}
