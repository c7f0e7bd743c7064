//! The OCSF 1.x classes that say something about a host: findings, system activity, authentication and DHCP.

use std::{net::IpAddr, ops::RangeInclusive};

use serde_json::Value;
use spoor_alerts::{Signal, SignalKind, UserOnHost};
use spoor_findings::Stage;
use spoor_records::{Host, Lease, Time};

use super::event::Event;
use crate::policy;

// Values of `class_uid`.
const SYSTEM_ACTIVITY: RangeInclusive<u64> = 1001..=1999;
const SECURITY_FINDING: u64 = 2001;
const DETECTION_FINDING: u64 = 2004;
const IDENTITY_CLASSES: RangeInclusive<u64> = 3000..=3999;
const AUTHENTICATION: u64 = 3002;
const DHCP: u64 = 4004;
// Values of `activity_id`, whose meaning depends on the class.
const LOGON: u64 = 1;
const CLOSE_FINDING: u64 = 3;
const DHCP_ACK: u64 = 5;
// Values of `status_id`, likewise.
const LOGON_FAILED: u64 = 2;
const FINDING_SUPPRESSED: u64 = 3;
const FINDING_RESOLVED: u64 = 4;

pub(super) fn read(event: &Value) -> Result<Vec<Event>, String> {
    let millis = event["time"].as_i64().ok_or("time must be milliseconds since 1970")?;
    let time = Time(millis.saturating_mul(1000));
    let class = number(event, "class_uid");
    let activity = number(event, "activity_id");
    let status = number(event, "status_id");

    let is_closed = activity == CLOSE_FINDING || matches!(status, FINDING_SUPPRESSED | FINDING_RESOLVED);
    if class == DETECTION_FINDING && is_closed {
        return Ok(Vec::new());
    }
    if matches!(class, SECURITY_FINDING | DETECTION_FINDING) || event["is_alert"] == true {
        return Ok(vec![Event::Signal(signal(event, time, confidence(event))?)]);
    }
    match class {
        AUTHENTICATION if activity == LOGON && status != LOGON_FAILED => logons(event, time),
        DHCP if activity == DHCP_ACK => Ok(vec![Event::Lease(time, lease(event)?)]),
        _ if SYSTEM_ACTIVITY.contains(&class) && !hashes(event).is_empty() => {
            Ok(vec![Event::Activity(signal(event, time, 0.0)?)])
        }
        _ => Ok(Vec::new()),
    }
}

/// The credential is at the logon's source, and at its target too if the logon is interactive.
fn logons(event: &Value, time: Time) -> Result<Vec<Event>, String> {
    let user = text(event, &["/user/name", "/user/email_addr", "/user/uid"]).ok_or("a logon needs user.name")?;
    let is_machine_account = user.ends_with('$');
    if is_machine_account {
        return Ok(Vec::new());
    }
    let mut hosts = Vec::from_iter(host(event, &["/src_endpoint"]));
    let is_interactive = hosts.is_empty() || matches!(number(event, "logon_type_id"), 2 | 7 | 10..=13);
    if is_interactive {
        hosts.extend(host(event, &["/dst_endpoint", "/device"]));
    }
    Ok(hosts.into_iter().map(|host| Event::Logon(time, UserOnHost { user: user.clone(), host })).collect())
}

/// The client is the source, unless only the other end has a MAC address.
fn lease(event: &Value) -> Result<Lease, String> {
    for endpoint in ["/src_endpoint", "/dst_endpoint"] {
        if let Some(machine) = text(event, &[&format!("{endpoint}/mac")])
            && let Some(host) = host(event, &[endpoint])
        {
            return Ok(Lease { machine, host });
        }
    }
    Err("a DHCP Ack needs an endpoint with mac and ip".into())
}

fn confidence(event: &Value) -> f32 {
    match event["confidence_score"].as_f64() {
        Some(percent) => (percent as f32 / 100.0).clamp(0.0, 1.0),
        None => policy::ocsf_confidence(number(event, "confidence_id"), number(event, "severity_id")),
    }
}

fn signal(event: &Value, time: Time, confidence: f32) -> Result<Signal, String> {
    let class = number(event, "class_uid");
    let kind = if IDENTITY_CLASSES.contains(&class) { SignalKind::Identity } else { SignalKind::Endpoint };
    let host = host(event, &["/device", "/src_endpoint", "/evidences/0/device", "/evidences/0/src_endpoint"])
        .ok_or("it names no host: give device.ip or src_endpoint.ip")?;
    let title = text(event, &["/finding_info/title", "/finding/title", "/message", "/type_name", "/class_name"]);
    let mut signal = Signal {
        source: text(event, &["/metadata/product/name"]).unwrap_or_else(|| "OCSF".into()),
        description: title.unwrap_or_else(|| format!("An event of class {class}")),
        confidence,
        user: text(
            event,
            &["/user/name", "/actor/user/name", "/evidences/0/user/name", "/evidences/0/actor/user/name"],
        ),
        hashes: hashes(event),
        ..Signal::blank(kind, time, host)
    };
    for attack in items(&event["attacks"]).iter().chain(items(&event["finding_info"]["attacks"])) {
        for tactic in items(&attack["tactics"]).iter().chain([&attack["tactic"]]) {
            for key in ["uid", "name"] {
                signal.stages.extend(tactic[key].as_str().and_then(Stage::from_tactic));
            }
        }
        signal.techniques.extend(text(attack, &["/sub_technique/uid", "/technique/uid"]));
    }
    Ok(signal)
}

/// OCSF's enumerations use 0 for "unknown".
fn number(event: &Value, key: &str) -> u64 {
    event[key].as_u64().unwrap_or(0)
}

/// The first text at any of these paths.
fn text(event: &Value, paths: &[&str]) -> Option<String> {
    paths.iter().find_map(|path| event.pointer(path)?.as_str()).map(str::to_owned)
}

fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

/// The first of these endpoints that has an address by which other hosts know it.
fn host(event: &Value, endpoints: &[&str]) -> Option<Host> {
    let site = event["unmapped"]["site"].as_u64().and_then(|site| site.try_into().ok()).unwrap_or(0);
    endpoints.iter().find_map(|endpoint| {
        let address: IpAddr = event.pointer(endpoint)?["ip"].as_str()?.parse().ok()?;
        let is_usable = !address.is_loopback() && !address.is_unspecified();
        is_usable.then(|| Host { site, address: address.to_canonical() })
    })
}

fn hashes(event: &Value) -> Vec<String> {
    let mut hashes = Vec::new();
    collect_hashes(event, &mut hashes);
    hashes
}

/// Files appear at many depths: in a process, its parent, a module, each piece of evidence.
fn collect_hashes(value: &Value, hashes: &mut Vec<String>) {
    let fingerprints = items(&value["hashes"]).iter();
    hashes.extend(fingerprints.filter_map(|fingerprint| fingerprint["value"].as_str()).map(str::to_owned));
    match value {
        Value::Object(fields) => fields.values().for_each(|inner| collect_hashes(inner, hashes)),
        Value::Array(items) => items.iter().for_each(|inner| collect_hashes(inner, hashes)),
        _ => {}
    }
}
