//! STIX 2.0 and 2.1 objects.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::Value;
use spoor_types::Time;

use crate::{Context, loader::Sink, pattern};

/// The properties that matter, of any type of object. Custom objects reuse their names freely, hence `Value`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Object {
    id: String,
    modified: Value,
    revoked: Value,
    name: Value,
    pattern: Value,
    pattern_type: Value,
    valid_from: Value,
    valid_until: Value,
    confidence: Value,
    labels: Value,
    indicator_types: Value,
    relationship_type: Value,
    source_ref: Value,
    target_ref: Value,
}

enum Meaning {
    Indicator {
        reading: pattern::Reading,
        from: Option<Time>,
        until: Option<Time>,
        confidence: Option<u8>,
    },
    Actor(String),
    Threat(String),
    /// The first object indicates, or is attributed to, the second.
    Points(String, String),
    Revoked,
}

/// The latest version of each object.
#[derive(Default)]
pub(crate) struct Collection(HashMap<String, (Option<Time>, Meaning)>);

fn time(value: &Value) -> Option<Time> {
    value.as_str()?.parse().ok()
}

impl Object {
    fn meaning(&self) -> Option<Meaning> {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        Some(match self.id.split_once("--")?.0 {
            _ if self.revoked == true || self.revoked == "true" => Meaning::Revoked,
            "indicator" if self.pattern_type.is_null() || self.pattern_type == "stix" => {
                let mut kinds = [&self.labels, &self.indicator_types].into_iter().filter_map(Value::as_array).flatten();
                if kinds.any(|kind| kind == "benign") {
                    return Some(Meaning::Revoked);
                }
                Meaning::Indicator {
                    reading: pattern::read(self.pattern.as_str()?),
                    from: time(&self.valid_from),
                    until: time(&self.valid_until),
                    confidence: self
                        .confidence
                        .as_u64()
                        .or_else(|| self.confidence.as_str()?.parse().ok())
                        .map(|confidence| confidence.min(100) as u8),
                }
            }
            "threat-actor" | "intrusion-set" => Meaning::Actor(text(&self.name)?),
            "campaign" | "malware" | "tool" => Meaning::Threat(text(&self.name)?),
            "relationship"
                if matches!(self.relationship_type.as_str()?, "indicates" | "attributed-to" | "authored-by") =>
            {
                Meaning::Points(text(&self.source_ref)?, text(&self.target_ref)?)
            }
            _ => return None,
        })
    }
}

impl Collection {
    pub fn add(&mut self, object: Object) {
        let Some(meaning) = object.meaning() else { return };
        let version = (time(&object.modified), meaning);
        match self.0.entry(object.id) {
            // Revocation is final.
            Entry::Occupied(known) if matches!(known.get().1, Meaning::Revoked) || known.get().0 > version.0 => {}
            entry => drop(entry.insert_entry(version)),
        }
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn drain_into(self, sink: &mut Sink) {
        let mut points: HashMap<&str, Vec<&str>> = HashMap::default();
        for (_, meaning) in self.0.values() {
            if let Meaning::Points(source, target) = meaning {
                points.entry(source).or_default().push(target);
            }
        }
        let onwards = |id: &str| points.get(id).into_iter().flatten().copied();
        for (id, (_, meaning)) in &self.0 {
            let Meaning::Indicator { reading, from, until, confidence } = meaning else { continue };
            if from.is_some_and(|from| from > sink.now) {
                continue;
            }
            // An indicator points at a campaign or malware, and that at whoever is behind it.
            let mut context = Context::default();
            for related in onwards(id).chain(onwards(id).flat_map(onwards)) {
                match self.0.get(related) {
                    Some((_, Meaning::Actor(name))) => context.actors.push(name.clone()),
                    Some((_, Meaning::Threat(name))) => context.threats.push(name.clone()),
                    _ => {}
                }
            }
            let context = sink.context(context);
            let confidence = if reading.partial { 0 } else { confidence.unwrap_or(sink.usual_confidence) };
            reading.targets.iter().for_each(|target| sink.push(target.clone(), *until, confidence, context));
        }
    }
}
