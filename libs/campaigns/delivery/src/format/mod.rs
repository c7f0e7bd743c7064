mod cef;
mod leef;
mod ocsf;
mod technique;

use std::net::IpAddr;

use spoor_alerts::Alert;
use spoor_assessment::Attribution;
use spoor_settings::{Format, Severity};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// One line, whatever the alert's text holds.
pub fn render(alert: &Alert, format: Format) -> String {
    match format {
        Format::Json => serde_json::to_string(alert).unwrap_or_else(|error| unreachable!("plain data: {error}")),
        Format::Cef => cef::render(alert),
        Format::Leef => leef::render(alert),
        Format::Ocsf => ocsf::render(alert).to_string(),
    }
}

fn title(alert: &Alert) -> String {
    let hosts = alert.hosts.len();
    format!("Intrusion campaign on {hosts} host{}", if hosts == 1 { "" } else { "s" })
}

fn out_of_ten(severity: Severity) -> u8 {
    match severity {
        Severity::Medium => 5,
        Severity::High => 8,
        Severity::Critical => 10,
    }
}

/// The first other end that is not itself a victim.
fn peer(alert: &Alert) -> Option<IpAddr> {
    let servers = alert.evidence.iter().map(|evidence| evidence.server.address);
    servers.chain(alert.signals.iter().filter_map(|signal| signal.peer)).find(|peer| !alert.hosts.contains(peer))
}

/// The most urgent file's hash, group, risk, platforms and reasons, under a format's keys for those.
fn malware<'a>(alert: &Alert, keys: [&'a str; 5]) -> Vec<(&'a str, String)> {
    let values = |file: &Attribution| {
        [file.sha256.clone(), file.verdict(), format!("{:.3}", file.risk), joined(file.reach()), file.reasons()]
    };
    keys.into_iter().zip(alert.malware.first().into_iter().flat_map(values)).collect()
}

fn joined(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(",")
}

/// Puts a backslash before each of `special`, writes line breaks and (with `\t` in `special`) tabs as escapes, turns
/// other control characters into spaces, and stops before `max_bytes`, never inside an escape.
fn escape(text: &str, special: &[char], max_bytes: usize) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if escaped.len() + 4 > max_bytes {
            break;
        }
        match character {
            '\n' => escaped.push_str("\\n"),
            '\r' => escaped.push_str("\\r"),
            '\t' if special.contains(&'\t') => escaped.push_str("\\t"),
            _ if character == '\\' || special.contains(&character) => escaped.extend(['\\', character]),
            _ if character.is_control() || matches!(character, '\u{2028}' | '\u{2029}') => escaped.push(' '),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// Values that are not empty, each short enough for all of them to fit a syslog server's usual 8 KiB.
fn pairs(fields: &[(&str, String)], special: &[char], separator: &str) -> String {
    let pair = |(key, value): &(&str, String)| {
        let long = matches!(*key, "msg" | "cs2" | "hosts" | "cs5" | "actions");
        format!("{key}={}", escape(value, special, if long { 1023 } else { 400 }))
    };
    fields.iter().filter(|(_, value)| !value.is_empty()).map(pair).collect::<Vec<_>>().join(separator)
}
