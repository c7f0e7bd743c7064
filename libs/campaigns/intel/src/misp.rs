//! Events in MISP's core format.

use serde::Deserialize;
use serde_json::Value;

use crate::{
    Context, Observable,
    json::{Gathered, Kept},
    observable::Target,
    sink::Sink,
};

#[derive(Deserialize)]
pub(crate) struct Event {
    uuid: Option<String>,
    #[serde(default)]
    info: String,
    #[serde(default)]
    timestamp: Value,
    #[serde(default, rename = "Attribute")]
    attributes: Gathered<Listing>,
    #[serde(default, rename = "Object")]
    objects: Vec<Object>,
    #[serde(default, rename = "Tag")]
    tags: Vec<Tag>,
}

#[derive(Deserialize)]
struct Object {
    #[serde(default)]
    deleted: Value,
    #[serde(default, rename = "Attribute")]
    attributes: Gathered<Listing>,
}

#[derive(Deserialize)]
pub(crate) struct Attribute {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    value: Value,
    #[serde(default)]
    to_ids: Value,
    #[serde(default)]
    deleted: Value,
}

#[derive(Deserialize)]
struct Tag {
    name: String,
}

/// What is kept of an event.
#[derive(Clone)]
pub(crate) struct Digest {
    pub uuid: String,
    pub timestamp: u64,
    context: Context,
    targets: Vec<Listing>,
}

/// A target, and whether its author marked it for detection.
#[derive(Clone)]
pub(crate) struct Listing(Target, bool);

impl Kept for Listing {
    type Item = Attribute;

    fn of(attribute: Attribute) -> impl IntoIterator<Item = Self> {
        let targets = if number(&attribute.deleted) == 0 { attribute.targets() } else { Vec::new() };
        targets.into_iter().map(move |target| Self(target, number(&attribute.to_ids) != 0))
    }
}

/// MISP writes numbers and flags as themselves or as strings, depending on its version and the endpoint.
pub(crate) fn number(value: &Value) -> u64 {
    value.as_u64().or(value.as_bool().map(u64::from)).or_else(|| value.as_str()?.parse().ok()).unwrap_or(0)
}

impl Event {
    pub fn digest(self) -> Digest {
        let mut context = Context { actors: Vec::new(), threats: vec![self.info.clone()] };
        for (galaxy, name) in self.tags.iter().filter_map(|tag| tag.name.strip_prefix("misp-galaxy:")?.split_once('='))
        {
            let name = name.trim_matches('"').to_owned();
            if galaxy == "threat-actor" || galaxy.ends_with("intrusion-set") || galaxy.ends_with("activity-group") {
                context.actors.push(name);
            } else if matches!(galaxy, "malpedia" | "tool" | "rat" | "ransomware") || galaxy.ends_with("malware") {
                context.threats.push(name);
            }
        }
        let in_objects = self.objects.into_iter().filter(|object| number(&object.deleted) == 0);
        let mut targets = self.attributes.0;
        targets.extend(in_objects.flat_map(|object| object.attributes.0));
        Digest { uuid: self.uuid.unwrap_or(self.info), timestamp: number(&self.timestamp), context, targets }
    }
}

impl Attribute {
    /// A composite such as `ip-dst|port` has one value for each of its types.
    fn targets(&self) -> Vec<Target> {
        let parts = || self.kind.split('|').zip(self.value.as_str().unwrap_or_default().split('|'));
        // The port of a source address is not one that a host here connects to.
        let port = parts().find(|(kind, _)| *kind == "port" && !self.kind.starts_with("ip-src"));
        let port = port.and_then(|(_, port)| port.parse().ok());
        let known = ["ip", "ip-dst", "ip-src", "domain", "hostname", "url", "md5", "sha1", "sha256"];
        let values = parts().filter(|(kind, _)| known.contains(kind)).filter_map(|(_, value)| Observable::parse(value));
        values.map(|(observable, own_port)| (observable, port.or(own_port))).collect()
    }
}

impl Digest {
    pub fn size(&self) -> usize {
        self.targets.len()
    }

    pub fn drain_into(self, sink: &mut Sink) {
        let context = sink.context(self.context);
        for Listing(target, for_detection) in self.targets {
            sink.push(target, None, if for_detection { sink.usual_confidence } else { 0 }, context);
        }
    }
}
