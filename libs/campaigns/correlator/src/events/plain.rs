//! Reads an event in Spoor's plain form.

use serde::Deserialize;
use serde_json::Value;
use spoor_alerts::{Signal, SignalKind, UserOnHost};
use spoor_api::{PlainEvent, PlainEventKind};
use spoor_findings::Stage;
use spoor_records::{Host, Lease, Time};

use super::event::Event;
use crate::policy::DEFAULT_EVENT_CONFIDENCE;

pub(super) fn read(value: &Value, now: Time) -> Result<Event, String> {
    let plain = PlainEvent::deserialize(value).map_err(|error| error.to_string())?;
    let time = plain.time.unwrap_or(now);
    let host = Host { site: plain.site, address: plain.host.to_canonical() };
    let kind = match plain.kind {
        PlainEventKind::Logon => {
            let user = plain.user.ok_or("a logon needs a user")?;
            return Ok(Event::Logon(time, UserOnHost { user, host }));
        }
        PlainEventKind::Lease => {
            let machine = plain.machine.ok_or("a lease needs a machine")?;
            return Ok(Event::Lease(time, Lease { machine, host }));
        }
        PlainEventKind::Endpoint => SignalKind::Endpoint,
        PlainEventKind::Identity => SignalKind::Identity,
    };
    let description = plain.description.ok_or("a detection needs a description")?;
    let confidence = plain.confidence.unwrap_or(DEFAULT_EVENT_CONFIDENCE);
    if !(0.0..=1.0).contains(&confidence) {
        return Err("confidence runs from 0 to 1".into());
    }
    let mut stages = Vec::new();
    for name in &plain.tactics {
        stages.push(Stage::from_tactic(name).ok_or_else(|| format!("{name} is no ATT&CK tactic"))?);
    }
    Ok(Event::Signal(Signal {
        source: plain.source.unwrap_or_else(|| spoor_text::name_of(kind)),
        description,
        confidence,
        stages,
        techniques: plain.techniques,
        user: plain.user,
        hashes: plain.hashes,
        ..Signal::blank(kind, time, host)
    }))
}
