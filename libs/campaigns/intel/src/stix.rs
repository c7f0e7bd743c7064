//! STIX 2.0 and 2.1 objects.

use std::hash::BuildHasher;

use foldhash::{HashMap, quality::FixedState};
use serde::Deserialize;
use serde_json::Value;
use spoor_records::Time;

use crate::{Context, json::Kept, observable::Target, pattern, sink::Sink};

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
        targets: Box<[Target]>,
        from: Time,
        until: Option<Time>,
        confidence: Option<u8>,
    },
    Actor(Box<str>),
    Threat(Box<str>),
    /// The first object indicates, or is attributed to, the second.
    Points(Id, Id),
    Revoked,
}

/// A digest of an object's id, in a quarter of the space.
type Id = [u64; 2];

/// What is kept of one version of an object.
pub(crate) struct Version {
    id: Id,
    modified: Time,
    meaning: Meaning,
}

impl Version {
    pub fn is_indicator_or_revocation(&self) -> bool {
        matches!(self.meaning, Meaning::Indicator { .. } | Meaning::Revoked)
    }
}

const ALWAYS: Time = Time(i64::MIN);

fn id(text: &str) -> Id {
    [1, 2].map(|seed| FixedState::with_seed(seed).hash_one(text))
}

fn time(value: &Value) -> Option<Time> {
    value.as_str()?.parse().ok()
}

impl Object {
    fn meaning(&self) -> Option<Meaning> {
        let text = |value: &Value| value.as_str().map(Box::from);
        Some(match self.id.split_once("--")?.0 {
            _ if self.revoked == true || self.revoked == "true" => Meaning::Revoked,
            "indicator" if self.pattern_type.is_null() || self.pattern_type == "stix" => {
                let mut kinds = [&self.labels, &self.indicator_types].into_iter().filter_map(Value::as_array).flatten();
                if kinds.any(|kind| kind == "benign") {
                    return Some(Meaning::Revoked);
                }
                let reading = pattern::read(self.pattern.as_str()?);
                let stated = self.confidence.as_u64().or_else(|| self.confidence.as_str()?.parse().ok());
                Meaning::Indicator {
                    targets: reading.targets.as_slice().into(),
                    from: time(&self.valid_from).unwrap_or(ALWAYS),
                    until: time(&self.valid_until),
                    confidence: if reading.partial { Some(0) } else { stated.map(|stated| stated.min(100) as u8) },
                }
            }
            "threat-actor" | "intrusion-set" => Meaning::Actor(text(&self.name)?),
            "campaign" | "malware" | "tool" => Meaning::Threat(text(&self.name)?),
            "relationship"
                if matches!(self.relationship_type.as_str()?, "indicates" | "attributed-to" | "authored-by") =>
            {
                Meaning::Points(id(self.source_ref.as_str()?), id(self.target_ref.as_str()?))
            }
            _ => return None,
        })
    }
}

impl Kept for Version {
    type Item = Object;

    fn of(object: Object) -> impl IntoIterator<Item = Self> {
        let modified = time(&object.modified).unwrap_or(ALWAYS);
        object.meaning().map(|meaning| Self { id: id(&object.id), modified, meaning })
    }
}

/// Adds the indicators that the latest version of each object makes.
pub(crate) fn drain_into(mut versions: Vec<Version>, sink: &mut Sink) {
    // Revocation is final. Of equals, the one that came last wins.
    versions.reverse();
    versions.sort_by_key(|version| {
        (version.id, !matches!(version.meaning, Meaning::Revoked), std::cmp::Reverse(version.modified))
    });
    versions.dedup_by_key(|version| version.id);

    let mut points: HashMap<Id, Vec<Id>> = HashMap::default();
    let mut names = HashMap::default();
    versions.retain_mut(|version| match &mut version.meaning {
        Meaning::Indicator { from, .. } => *from <= sink.now,
        other => {
            match std::mem::replace(other, Meaning::Revoked) {
                Meaning::Points(source, target) => points.entry(source).or_default().push(target),
                name => drop(names.insert(version.id, name)),
            }
            false
        }
    });
    let onwards = |id: Id| points.get(&id).into_iter().flatten().copied();
    for Version { id, meaning, .. } in versions {
        let Meaning::Indicator { targets, until, confidence, .. } = meaning else { continue };
        // An indicator points at a campaign or malware, and that at whoever is behind it.
        let mut context = Context::default();
        for related in onwards(id).chain(onwards(id).flat_map(onwards)) {
            match names.get(&related) {
                Some(Meaning::Actor(name)) => context.actors.push(name.to_string()),
                Some(Meaning::Threat(name)) => context.threats.push(name.to_string()),
                _ => {}
            }
        }
        let (context, confidence) = (sink.context(context), confidence.unwrap_or(sink.usual_confidence));
        targets.into_iter().for_each(|target| sink.push(target, until, confidence, context));
    }
}
