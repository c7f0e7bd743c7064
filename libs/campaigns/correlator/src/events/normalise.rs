//! Bounds every text and list of an event, and gives names one spelling.

use spoor_alerts::Signal;
use spoor_records::Time;

use super::event::Event;
use crate::content_id;

/// An event from the future would keep its campaign open, and outrank every later lease.
const MAX_LEAD_SECONDS: i64 = 3600;
const MAX_DESCRIPTION_BYTES: usize = 500;
const MAX_SOURCE_BYTES: usize = 100;
const MAX_NAME_BYTES: usize = 256;
const MAX_TECHNIQUES: usize = 20;
const MAX_HASHES: usize = 16;

pub(super) fn normalise(event: &mut Event, now: Time) -> Result<(), String> {
    match event {
        Event::Signal(signal) | Event::Activity(signal) => normalise_signal(signal)?,
        Event::Match(_) => {}
        Event::Logon(_, logon) => logon.user = name(&logon.user)?,
        Event::Lease(_, lease) => lease.machine = machine_name(&lease.machine)?,
    }
    let time = event.time();
    if time > now.plus_seconds(MAX_LEAD_SECONDS) {
        return Err(format!("its time, {time}, is in the future"));
    }
    Ok(())
}

fn normalise_signal(signal: &mut Signal) -> Result<(), String> {
    shorten(&mut signal.description, MAX_DESCRIPTION_BYTES);
    shorten(&mut signal.source, MAX_SOURCE_BYTES);
    signal.user = signal.user.as_deref().and_then(|user| name(user).ok());
    signal.techniques.retain(|id| is_technique_id(id));
    signal.techniques.truncate(MAX_TECHNIQUES);
    signal.stages.sort();
    signal.stages.dedup();
    // MD5, SHA-1 or SHA-256.
    signal.hashes.retain(|hash| matches!(hash.len(), 32 | 40 | 64) && is_hexadecimal(hash));
    signal.hashes.truncate(MAX_HASHES);
    for hash in &mut signal.hashes {
        hash.make_ascii_lowercase();
    }
    signal.id = content_id(serde_json::to_vec(signal).map_err(|error| error.to_string())?);
    Ok(())
}

fn name(text: &str) -> Result<String, String> {
    let mut name = text.trim().to_lowercase();
    shorten(&mut name, MAX_NAME_BYTES);
    if name.is_empty() {
        return Err("a user or machine has an empty name".into());
    }
    Ok(name)
}

/// A MAC address is the same whatever separates its bytes.
fn machine_name(text: &str) -> Result<String, String> {
    let name = name(text)?;
    let digits = name.replace([':', '-', '.'], "");
    let is_mac_address = digits.len() == 12 && is_hexadecimal(&digits);
    Ok(if is_mac_address { digits } else { name })
}

/// Such as `T1053` or `T1053.005`.
fn is_technique_id(id: &str) -> bool {
    id.len() <= 9 && id.strip_prefix('T').is_some_and(|number| number.parse::<f32>().is_ok())
}

fn is_hexadecimal(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn shorten(text: &mut String, bytes: usize) {
    text.truncate(text.floor_char_boundary(bytes));
}
