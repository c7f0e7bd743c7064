//! What every transport is given, and what it gives back.

use std::time::Duration;

use spoor_alerts::Alert;
use spoor_http::Reply;
use spoor_records::Time;
use spoor_settings::{Format, Output, OutputKind, Severity};

use crate::format::render;

/// For one attempt to send one message.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(30);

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
            body: render(alert, format),
        }
    }

    pub(crate) fn is_json(&self) -> bool {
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
    pub(crate) fn of_reply(reply: &Reply, detail: &str, this_message_only: bool) -> Self {
        let reason = format!("the server answered {}{detail}", reply.status);
        Self { reason, this_message_only, retry_after: reply.retry_after() }
    }
}

pub trait Destination: Send {
    /// Returns once the other side has the message, as far as its protocol can tell.
    fn send(&mut self, message: &Message) -> Result<(), Failure>;
}
