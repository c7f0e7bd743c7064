#[cfg(feature = "kafka")]
mod kafka;
mod splunk;
mod syslog;
mod webhook;

use std::time::Duration;

use spoor_alerts::Alert;
use spoor_http::{Egress, Endpoint, Http, OutboundError, Reply, Tls};
use spoor_records::Time;
use spoor_settings::{Format, Output, OutputKind, Severity};

const TIMEOUT: Duration = Duration::from_secs(30);

/// Something to send, already in its format.
pub struct Message {
    /// The same on every attempt.
    pub id: String,
    /// Messages with one key must stay in order.
    pub key: String,
    pub tenant: String,
    pub time: Time,
    pub severity: Severity,
    pub format: Format,
    pub body: String,
}

impl Message {
    pub fn of(alert: &Alert, output: &Output) -> Self {
        let usual = if output.kind == OutputKind::Syslog { Format::Cef } else { Format::Json };
        let format = output.format.unwrap_or(usual);
        Self {
            id: alert.message_id(),
            key: alert.id.clone(),
            tenant: alert.tenant.clone(),
            time: alert.time,
            severity: alert.severity,
            format,
            body: crate::render(alert, format),
        }
    }

    fn is_json(&self) -> bool {
        matches!(self.format, Format::Json | Format::Ocsf)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Failure {
    pub reason: String,
    /// The destination works but will not take this message, so others need not wait behind it.
    pub this_message_only: bool,
    /// The least time that the destination asked for.
    pub retry_after: Option<Duration>,
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { reason: error.to_string(), this_message_only: false, retry_after: None }
    }
}

impl Failure {
    fn of_reply(reply: &Reply, detail: &str, this_message_only: bool) -> Self {
        let reason = format!("the server answered {}{detail}", reply.status);
        Self { reason, this_message_only, retry_after: reply.retry_after() }
    }
}

pub trait Destination: Send {
    /// Returns once the other side has the message, as far as its protocol can tell.
    fn send(&mut self, message: &Message) -> Result<(), Failure>;
}

impl dyn Destination {
    /// Checks the settings and reads their Secrets. It connects to nothing.
    pub fn open(output: &Output, egress: &Egress) -> Result<Box<Self>, OutboundError> {
        Ok(match output.kind {
            OutputKind::Syslog => Box::new(syslog::Syslog::new(output, egress)?),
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

/// The client, the URL's parts and the token of an output that speaks HTTP.
fn http(output: &Output, egress: &Egress) -> Result<(Http, Endpoint, String), OutboundError> {
    let endpoint = Endpoint::parse(&output.url, &["https", "http"])?;
    let token = output.token.as_ref().map(|token| egress.secret(token)).transpose()?.filter(|token| !token.is_empty());
    let token = token.ok_or_else(|| OutboundError::Setting("it needs a token".into()))?;
    let tls = Tls::load(egress, output.ca.as_ref(), output.identity.as_ref())?;
    Ok((Http::new(egress, tls, TIMEOUT)?, endpoint, token))
}
