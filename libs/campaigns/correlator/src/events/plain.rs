//! The form that a few lines of any script can write.

use std::net::IpAddr;

use serde::Deserialize;
use serde_json::Value;
use spoor_alerts::{Signal, SignalKind, UserOnHost};
use spoor_findings::Stage;
use spoor_records::{Host, Lease, Time};

use super::Event;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Plain {
    #[serde(rename = "type")]
    kind: Kind,
    time: Option<Time>,
    host: IpAddr,
    #[serde(default)]
    site: u16,
    user: Option<String>,
    machine: Option<String>,
    source: Option<String>,
    description: Option<String>,
    confidence: Option<f32>,
    #[serde(default)]
    tactics: Vec<String>,
    #[serde(default)]
    techniques: Vec<String>,
    #[serde(default)]
    hashes: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    Endpoint,
    Identity,
    Logon,
    Lease,
}

pub(super) fn read(value: &Value, now: Time) -> Result<Vec<Event>, String> {
    let plain = Plain::deserialize(value).map_err(|error| error.to_string())?;
    let (time, host) = (plain.time.unwrap_or(now), Host { site: plain.site, address: plain.host.to_canonical() });
    let kind = match plain.kind {
        Kind::Logon => {
            return Ok(vec![Event::Logon(time, UserOnHost { user: plain.user.ok_or("a logon needs a user")?, host })]);
        }
        Kind::Lease => {
            return Ok(vec![Event::Lease(
                time,
                Lease { machine: plain.machine.ok_or("a lease needs a machine")?, host },
            )]);
        }
        Kind::Endpoint => SignalKind::Endpoint,
        Kind::Identity => SignalKind::Identity,
    };
    let stages = plain.tactics.iter().map(|name| Stage::from_tactic(name).ok_or(format!("{name} is no ATT&CK tactic")));
    let confidence = Some(plain.confidence.unwrap_or(0.7)).filter(|confidence| (0.0..=1.0).contains(confidence));
    Ok(vec![Event::Signal(Signal {
        source: plain.source.unwrap_or_else(|| spoor_text::name_of(kind)),
        description: plain.description.ok_or("a detection needs a description")?,
        confidence: confidence.ok_or("confidence runs from 0 to 1")?,
        stages: stages.collect::<Result<_, _>>()?,
        techniques: plain.techniques,
        user: plain.user,
        hashes: plain.hashes,
        ..Signal::blank(kind, time, host)
    })])
}
