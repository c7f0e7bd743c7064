//! The OCSF 1.x classes that say something about a host: findings, system activity, authentication and DHCP.

use serde_json::Value;
use spoor_alerts::{Signal, SignalKind, UserOnHost};
use spoor_findings::Stage;
use spoor_records::{Host, Lease, Time};

use super::Event;

const AUTHENTICATION: u64 = 3002;
const DHCP: u64 = 4004;

pub(super) fn read(event: &Value) -> Result<Vec<Event>, String> {
    let millis = event["time"].as_i64().ok_or("time must be milliseconds since 1970")?;
    let time = Time(millis.saturating_mul(1000));
    let number = |key: &str| event[key].as_u64().unwrap_or(0);
    let text = |paths: &[&str]| paths.iter().find_map(|path| event.pointer(path)?.as_str()).map(str::to_owned);
    let site = event["unmapped"]["site"].as_u64().and_then(|site| site.try_into().ok()).unwrap_or(0);
    let host = |endpoint: &str| {
        let address: std::net::IpAddr = event.pointer(endpoint)?["ip"].as_str()?.parse().ok()?;
        (!address.is_loopback() && !address.is_unspecified()).then(|| Host { site, address: address.to_canonical() })
    };
    let class = number("class_uid");
    let is_alert = matches!(class, 2001 | 2004) || event["is_alert"] == true;
    match class {
        // Closed, suppressed or resolved.
        2004 if number("activity_id") == 3 || matches!(number("status_id"), 3 | 4) => return Ok(Vec::new()),
        _ if is_alert => {}
        1001..=1999 => {}
        // A logon that did not fail. The credential is at its source, and at its target too if the logon is interactive.
        AUTHENTICATION if number("activity_id") == 1 && number("status_id") != 2 => {
            let user = text(&["/user/name", "/user/email_addr", "/user/uid"]).ok_or("a logon needs user.name")?;
            let source = host("/src_endpoint");
            let interactive = source.is_none() || matches!(number("logon_type_id"), 2 | 7 | 10..=13);
            let target = host("/dst_endpoint").or(host("/device")).filter(|_| interactive);
            // Machine accounts end with a dollar sign.
            let hosts = source.into_iter().chain(target).filter(|_| !user.ends_with('$'));
            return Ok(hosts.map(|host| Event::Logon(time, UserOnHost { user: user.clone(), host })).collect());
        }
        // An acknowledgement. Its client is the source, unless only the other end has a MAC address.
        DHCP if number("activity_id") == 5 => {
            let lease = ["/src_endpoint", "/dst_endpoint"]
                .into_iter()
                .find_map(|end| Some(Lease { machine: text(&[&format!("{end}/mac")])?, host: host(end)? }));
            return Ok(vec![Event::Lease(time, lease.ok_or("a DHCP Ack needs an endpoint with mac and ip")?)]);
        }
        _ => return Ok(Vec::new()),
    }

    let mut hashes = Vec::new();
    collect_hashes(event, &mut hashes);
    if !is_alert && hashes.is_empty() {
        return Ok(Vec::new());
    }
    let host =
        ["/device", "/src_endpoint", "/evidences/0/device", "/evidences/0/src_endpoint"].into_iter().find_map(host);
    let attacks =
        || [&event["attacks"], &event["finding_info"]["attacks"]].into_iter().filter_map(Value::as_array).flatten();
    let tactics =
        attacks().flat_map(|attack| attack["tactics"].as_array().into_iter().flatten().chain([&attack["tactic"]]));
    let tactics = tactics.flat_map(|tactic| [&tactic["uid"], &tactic["name"]]).filter_map(Value::as_str);
    let techniques =
        attacks().filter_map(|attack| attack["sub_technique"]["uid"].as_str().or(attack["technique"]["uid"].as_str()));
    let confidence = match (event["confidence_score"].as_f64(), number("confidence_id"), number("severity_id")) {
        _ if !is_alert => 0.0,
        (Some(score), ..) => (score as f32 / 100.0).clamp(0.0, 1.0),
        (_, 3, _) | (_, 0, 4..=6) => 0.9,
        (_, 1, _) | (_, 0, 2) => 0.3,
        (_, 0, 1) => 0.0,
        _ => 0.6,
    };
    let kind = if class / 1000 == 3 { SignalKind::Identity } else { SignalKind::Endpoint };
    let title = text(&["/finding_info/title", "/finding/title", "/message", "/type_name", "/class_name"]);
    let signal = Signal {
        source: text(&["/metadata/product/name"]).unwrap_or_else(|| "OCSF".into()),
        description: title.unwrap_or_else(|| format!("An event of class {class}")),
        confidence,
        stages: tactics.filter_map(Stage::from_tactic).collect(),
        techniques: techniques.map(str::to_owned).collect(),
        user: text(&["/user/name", "/actor/user/name", "/evidences/0/user/name", "/evidences/0/actor/user/name"]),
        hashes,
        ..Signal::blank(kind, time, host.ok_or("it names no host: give device.ip or src_endpoint.ip")?)
    };
    Ok(vec![if is_alert { Event::Signal(signal) } else { Event::Activity(signal) }])
}

/// Files appear at many depths: in a process, its parent, a module, each piece of evidence.
fn collect_hashes(value: &Value, hashes: &mut Vec<String>) {
    let fingerprints = value["hashes"].as_array().into_iter().flatten();
    hashes.extend(fingerprints.filter_map(|fingerprint| fingerprint["value"].as_str()).map(str::to_owned));
    match value {
        Value::Object(fields) => fields.values().for_each(|inner| collect_hashes(inner, hashes)),
        Value::Array(items) => items.iter().for_each(|inner| collect_hashes(inner, hashes)),
        _ => {}
    }
}
