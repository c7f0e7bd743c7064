//! Domain names from Zeek's dns and ssl logs and from Suricata's dns, tls, quic and http events.

use std::net::IpAddr;

use spoor_records::{PeerName, Time};

use super::{Problem, address::address, field::Field, row::Row};

pub fn collect(row: &Row, time: Time, names: &mut Vec<PeerName>) -> Result<(), Problem> {
    if let Some(name) = row.get(Field::ServerName).and_then(domain)
        && let Some(server) = row.get(Field::DstIp)
    {
        names.push(PeerName { time, address: address(server)?, name });
    }
    if let Some(name) = row.get(Field::Query).and_then(domain)
        && let Some(answers) = row.get(Field::Answers)
    {
        // Answers are a Zeek set, a JSON list or JSON objects. In each, the addresses are whole words.
        let words = answers.split(|byte| b"\", []{}".contains(byte));
        let addresses = words.filter_map(|word| str::from_utf8(word).ok()?.parse::<IpAddr>().ok());
        let reachable = addresses.filter(|address| !address.is_unspecified() && !address.is_loopback());
        names.extend(reachable.take(32).map(|address| PeerName { time, address, name: name.clone() }));
    }
    Ok(())
}

/// Whoever made the connection chose this text, so only what can be a host name is kept.
fn domain(text: &[u8]) -> Option<String> {
    let name = str::from_utf8(text).ok()?.trim_end_matches('.');
    let plausible = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    (plausible && (1..=253).contains(&name.len()) && name.parse::<IpAddr>().is_err()).then(|| name.to_ascii_lowercase())
}
