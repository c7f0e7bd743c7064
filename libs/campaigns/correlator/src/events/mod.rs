//! Endpoint and identity events, as OCSF or in Spoor's plain form.

mod ocsf;
mod plain;

use serde::{
    Deserializer, Serialize,
    de::{Error, SeqAccess, Visitor},
};
use serde_json::{Value, value::RawValue};
use spoor_alerts::{Signal, UserOnHost};
use spoor_records::{Lease, Time};

use crate::store::content_id;

/// An event from the future would keep its campaign open, and outrank every later lease.
const MAX_LEAD_SECONDS: i64 = 3600;
/// Parsed, JSON can take thirty times its length.
const MAX_EVENT_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Signal(Signal),
    /// Routine use of a file, which matters only if intelligence lists its hash, or its risk is high.
    Activity(Signal),
    Logon(Time, UserOnHost),
    Lease(Time, Lease),
}

impl Event {
    /// If it names files that are still to be judged: its signal, and whether that is a detection.
    pub fn sighting(&self) -> Option<(&Signal, bool)> {
        let (Self::Signal(signal) | Self::Activity(signal)) = self else { return None };
        (!signal.hashes.is_empty() && signal.file.is_none()).then_some((signal, matches!(self, Self::Signal(_))))
    }

    pub fn time(&self) -> Time {
        match self {
            Self::Signal(signal) | Self::Activity(signal) => signal.time,
            Self::Logon(time, _) | Self::Lease(time, _) => *time,
        }
    }
}

/// What became of the events in one request.
#[derive(Debug, Default, Serialize)]
pub struct Receipt {
    pub accepted: usize,
    /// Valid, but of a kind that tells Spoor nothing.
    pub ignored: usize,
    pub refused: usize,
    /// The first few reasons.
    pub problems: Vec<String>,
}

/// Reads one JSON object, an array of them, or one on each line.
pub fn parse_events(body: &[u8], now: Time, most: usize) -> Result<(Vec<Event>, Receipt), String> {
    let (text, ..) = encoding_rs::UTF_8.decode(body);
    let (mut values, too_many) = (Vec::new(), || format!("a request may hold {most} events"));
    for value in serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>() {
        match value.map_err(|error| format!("not JSON: {error}"))? {
            many if many.get().starts_with('[') => {
                values.extend(many.deserialize_seq(AtMost(most)).map_err(|_| too_many())?)
            }
            one => values.push(one),
        }
        if values.len() > most {
            return Err(too_many());
        }
    }
    let (mut events, mut receipt) = (Vec::new(), Receipt::default());
    for (value, number) in values.into_iter().zip(1..) {
        let read = read_event(value, now);
        match read.and_then(|read| read.into_iter().map(|event| tidy(event, now)).collect::<Result<Vec<_>, _>>()) {
            Ok(read) if read.is_empty() => receipt.ignored += 1,
            Ok(read) => {
                receipt.accepted += 1;
                events.extend(read);
            }
            Err(problem) => {
                receipt.refused += 1;
                receipt.problems.extend((receipt.refused <= 20).then(|| format!("event {number}: {problem:.300}")));
            }
        }
    }
    Ok((events, receipt))
}

fn read_event(json: &RawValue, now: Time) -> Result<Vec<Event>, String> {
    if json.get().len() > MAX_EVENT_BYTES {
        return Err("it is over the limit of 1 MiB".into());
    }
    let value: Value = serde_json::from_str(json.get()).map_err(|error| error.to_string())?;
    if value.get("class_uid").is_some() { ocsf::read(&value) } else { plain::read(&value, now) }
}

/// The first so many items of an array, unparsed. One more is an error.
struct AtMost(usize);

impl<'de> Visitor<'de> for AtMost {
    type Value = Vec<&'de RawValue>;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let all = std::iter::from_fn(|| items.next_element().transpose()).enumerate();
        all.map(|(index, item)| if index < self.0 { item } else { Err(A::Error::custom("too many")) }).collect()
    }
}

/// Bounds every text and list, and gives names one spelling.
fn tidy(mut event: Event, now: Time) -> Result<Event, String> {
    let cut = |text: &mut String, bytes| text.truncate(text.floor_char_boundary(bytes));
    let name = |text: &mut String| {
        *text = text.trim().to_lowercase();
        cut(text, 256);
        if text.is_empty() { Err("a user or machine has an empty name") } else { Ok(()) }
    };
    match &mut event {
        Event::Signal(signal) | Event::Activity(signal) => {
            cut(&mut signal.description, 500);
            cut(&mut signal.source, 100);
            signal.user = signal.user.take().and_then(|mut user| name(&mut user).ok().map(|()| user));
            signal
                .techniques
                .retain(|id| id.len() <= 9 && id.strip_prefix('T').is_some_and(|rest| rest.parse::<f32>().is_ok()));
            signal.techniques.truncate(20);
            signal.stages.sort();
            signal.stages.dedup();
            signal
                .hashes
                .retain(|hash| matches!(hash.len(), 32 | 40 | 64) && hash.bytes().all(|byte| byte.is_ascii_hexdigit()));
            signal.hashes.truncate(16);
            signal.hashes.iter_mut().for_each(|hash| hash.make_ascii_lowercase());
            signal.id = content_id(serde_json::to_vec(signal).map_err(|error| error.to_string())?);
        }
        Event::Logon(_, logon) => name(&mut logon.user)?,
        Event::Lease(_, lease) => {
            name(&mut lease.machine)?;
            // A MAC address, whatever separates its bytes.
            let bare = lease.machine.replace([':', '-', '.'], "");
            if bare.len() == 12 && bare.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                lease.machine = bare;
            }
        }
    }
    let time = event.time();
    if time > now.plus_seconds(MAX_LEAD_SECONDS) {
        Err(format!("its time, {time}, is in the future"))
    } else {
        Ok(event)
    }
}
