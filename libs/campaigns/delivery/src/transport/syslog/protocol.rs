//! What syslog's transports share.

use std::io::{self, ErrorKind};

use spoor_settings::Severity;

use crate::destination::Message;

pub(super) const DEFAULT_PORT: u16 = 514;
const LOCAL_0: u8 = 16;

/// What precedes the message itself.
pub(super) fn header(message: &Message) -> String {
    let level = match message.severity {
        Severity::Medium => 4,
        Severity::High => 3,
        Severity::Critical => 2,
    };
    let host = message.tenant.replace(|character: char| !character.is_ascii_graphic(), "_");
    format!("<{}>1 {} {host:.255} spoor - campaign - ", LOCAL_0 * 8 + level, message.time)
}

pub(super) fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)
}
