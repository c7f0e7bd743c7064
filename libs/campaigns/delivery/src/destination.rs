//! What every transport is given, and what it gives back.

use std::time::Duration;

use spoor_alerts::Alert;
use spoor_http::Reply;
use spoor_records::Time;
use spoor_settings::{Format, Output, OutputKind, Severity};
use spoor_text::printable;

use crate::format::render;

/// For one attempt to send one message.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(30);

/// Of the body of an answer that refuses a message.
const MAX_ANSWER_BYTES: usize = 400;

/// Something to send, already in its format.
pub struct Message {
    /// The same on every attempt.
    pub id: String,
    /// Messages with one key must stay in order.
    pub key: String,
    pub tenant: String,
    pub namespace: Option<String>,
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
            namespace: alert.namespace.clone(),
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
    pub cause: Cause,
    /// The least time that the destination asked for.
    pub retry_after: Option<Duration>,
    /// Of the HTTP answer, if there was one.
    pub status: Option<u16>,
    /// The start of that answer's body, as one line of text.
    pub answer: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Any message would fail.
    Destination,
    /// The destination works but will not take this message, so others need not wait behind it.
    Message,
    /// It failed after it had been shown the message, so only another message can tell.
    Unknown,
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::new(Cause::Destination, error)
    }
}

impl Failure {
    pub fn new(cause: Cause, reason: impl ToString) -> Self {
        Self { reason: reason.to_string(), cause, retry_after: None, status: None, answer: String::new() }
    }

    /// The reason, in the destination's own words too.
    pub fn with_answer(&self) -> String {
        if self.answer.is_empty() { self.reason.clone() } else { format!("{}: {}", self.reason, self.answer) }
    }

    pub(crate) fn of_reply(reply: &Reply, detail: &str, cause: Cause) -> Self {
        let reason = format!("the server answered {}{detail}", reply.status);
        let start = String::from_utf8_lossy(&reply.body[..reply.body.len().min(MAX_ANSWER_BYTES)]);
        let answer = printable(&start).split_whitespace().collect::<Vec<_>>().join(" ");
        Self { reason, cause, retry_after: reply.retry_after(), status: Some(reply.status), answer }
    }
}

pub trait Destination: Send {
    /// Returns once the other side has the message, as far as its protocol can tell.
    fn send(&mut self, message: &Message) -> Result<(), Failure>;

    /// How many messages are best sent together.
    fn batch_size(&self) -> u32 {
        1
    }

    /// After a failure, any of them may have arrived.
    fn send_batch(&mut self, messages: &[Message]) -> Result<(), Failure> {
        messages.iter().try_for_each(|message| self.send(message))
    }
}
