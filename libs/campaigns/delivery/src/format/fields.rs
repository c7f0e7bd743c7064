//! The values that several formats take from an alert.

use std::net::IpAddr;

use spoor_alerts::Alert;
use spoor_assessment::Attribution;
use spoor_settings::Severity;

pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(super) fn title(alert: &Alert) -> String {
    let hosts = alert.hosts.len();
    format!("Intrusion campaign on {hosts} host{}", if hosts == 1 { "" } else { "s" })
}

pub(super) fn out_of_ten(severity: Severity) -> u8 {
    match severity {
        Severity::Medium => 5,
        Severity::High => 8,
        Severity::Critical => 10,
    }
}

/// The first other end that is not itself a victim.
pub(super) fn peer(alert: &Alert) -> Option<IpAddr> {
    let servers = alert.evidence.iter().map(|evidence| evidence.server.address);
    servers.chain(alert.signals.iter().filter_map(|signal| signal.peer)).find(|peer| !alert.hosts.contains(peer))
}

/// The most urgent file's hash, group, risk, platforms and reasons, under a format's keys for those.
pub(super) fn malware<'a>(alert: &Alert, keys: [&'a str; 5]) -> Vec<(&'a str, String)> {
    let values = |file: &Attribution| {
        [file.sha256.clone(), file.verdict(), format!("{:.3}", file.risk), joined(file.reach()), file.reasons()]
    };
    keys.into_iter().zip(alert.malware.first().into_iter().flat_map(values)).collect()
}

pub(super) fn joined(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(",")
}
