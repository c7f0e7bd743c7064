//! Reads ATT&CK's STIX bundles and the MISP galaxy's cluster of threat actors.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Read},
    path::Path,
    time::Duration,
};

use serde::Deserialize;
use serde_json::Value;
use spoor_outbound::{Http, OutboundError, Reach, Tls};
use spoor_types::{by_name, malware::Platforms};

use super::{Actor, Catalogue, Software};
use crate::input;

#[derive(Debug, thiserror::Error)]
pub enum CatalogueError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Outbound(#[from] OutboundError),
    #[error("the server answered {0}")]
    Status(u16),
    #[error("it is not JSON that Spoor can read (unpack an archive first): {0}")]
    Json(#[from] serde_json::Error),
    #[error("it is neither a STIX bundle nor a MISP galaxy cluster of threat actors")]
    Foreign,
    #[error("{0}: {1}")]
    InFile(String, Box<Self>),
}

#[derive(Deserialize)]
struct Document {
    #[serde(rename = "type")]
    kind: Option<String>,
    objects: Option<Vec<Object>>,
    #[serde(default)]
    values: Vec<Value>,
}

/// The properties that matter, of any type of STIX object.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    id: String,
    modified: String,
    name: String,
    revoked: bool,
    x_mitre_deprecated: bool,
    #[serde(alias = "x_mitre_aliases")]
    aliases: Vec<String>,
    x_mitre_platforms: Vec<String>,
    external_references: Vec<Reference>,
    relationship_type: String,
    source_ref: String,
    target_ref: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reference {
    source_name: String,
    external_id: Option<String>,
}

#[derive(Default)]
pub struct CatalogueLoader {
    /// The latest version of each, by id.
    objects: BTreeMap<String, Object>,
    galaxy: BTreeMap<String, Actor>,
}

impl Object {
    fn is(&self, kind: &str) -> bool {
        self.id.split_once("--").is_some_and(|(own, _)| own == kind)
    }
}

impl CatalogueLoader {
    /// Takes a URL, a file, or the JSON files under a directory. Any may be compressed.
    pub fn add(&mut self, source: &str, reach: &Reach) -> Result<(), CatalogueError> {
        if source.starts_with("https://") || source.starts_with("http://") {
            let reply =
                Http::new(reach, Tls::load(reach, None, None)?, Duration::from_secs(600))?.stream_get(source, &[])?;
            return if reply.is_success() { self.read(reply.body) } else { Err(CatalogueError::Status(reply.status)) };
        }
        let path = Path::new(source);
        if !path.is_dir() {
            return self.read(input::open(path)?);
        }
        let mut found = false;
        for file in input::files_under(path)?.iter().filter(|file| file.to_string_lossy().contains(".json")) {
            match self.read(input::open(file)?) {
                Ok(()) => found = true,
                // A checkout of either project holds other JSON too.
                Err(CatalogueError::Foreign) => {}
                Err(error) => return Err(CatalogueError::InFile(file.display().to_string(), Box::new(error))),
            }
        }
        if found { Ok(()) } else { Err(CatalogueError::Foreign) }
    }

    fn read(&mut self, source: impl Read + Send) -> Result<(), CatalogueError> {
        let document: Document = serde_json::from_slice(&input::whole(input::text(source)?)?)?;
        if document.kind.as_deref() == Some("threat-actor") {
            self.galaxy
                .extend(document.values.iter().filter_map(galaxy_actor).map(|actor| (actor.name.clone(), actor)));
            return Ok(());
        }
        for object in document.objects.ok_or(CatalogueError::Foreign)? {
            if self.objects.get(&object.id).is_none_or(|known| known.modified <= object.modified) {
                self.objects.insert(object.id.clone(), object);
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Catalogue {
        let live = || self.objects.values().filter(|object| !object.revoked && !object.x_mitre_deprecated);
        let mut programs: Vec<&Object> = live().filter(|object| object.is("malware") || object.is("tool")).collect();
        programs.sort_by_key(|program| &program.name);
        let places: BTreeMap<&str, usize> = programs.iter().map(|program| program.id.as_str()).zip(0..).collect();
        let software = |program: &&Object| Software {
            name: program.name.clone(),
            aliases: program.aliases.clone(),
            platforms: program.x_mitre_platforms.iter().filter_map(|name| by_name(&name.to_lowercase()).ok()).collect(),
        };
        let software: Vec<Software> = programs.iter().map(software).collect();

        let (mut uses, mut campaigns) = (BTreeMap::<&str, Vec<usize>>::new(), BTreeMap::<&str, Vec<&str>>::new());
        for Object { relationship_type, source_ref, target_ref, .. } in live() {
            match relationship_type.as_str() {
                "uses" => uses.entry(source_ref).or_default().extend(places.get(target_ref.as_str())),
                "attributed-to" => campaigns.entry(target_ref).or_default().push(source_ref),
                _ => {}
            }
        }
        let actor = |group: &Object| {
            let users = campaigns.get(group.id.as_str()).into_iter().flatten().copied().chain([group.id.as_str()]);
            let used: BTreeSet<usize> = users.filter_map(|user| uses.get(user)).flatten().copied().collect();
            let malware = used.iter().filter(|&&program| programs[program].is("malware"));
            let reference = group.external_references.iter().find(|each| each.source_name.starts_with("mitre-"));
            Actor {
                name: group.name.clone(),
                attack_id: reference.and_then(|reference| reference.external_id.clone()),
                aliases: group.aliases.iter().cloned().collect(),
                platforms: malware.flat_map(|&program| &software[program].platforms).copied().collect::<Platforms>(),
                software: used,
                ..Actor::default()
            }
        };
        let actors = live().filter(|object| object.is("intrusion-set")).map(actor).collect();
        let mut catalogue = Catalogue { actors, software };
        catalogue.merge(self.galaxy.into_values().collect());
        catalogue
    }
}

fn galaxy_actor(entry: &Value) -> Option<Actor> {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    Some(Actor {
        name: text(&entry["value"]).filter(|_| entry["revoked"] != true)?,
        galaxy_id: text(&entry["uuid"]),
        aliases: entry["meta"]["synonyms"].as_array().into_iter().flatten().filter_map(text).collect(),
        country: text(&entry["meta"]["country"]),
        ..Actor::default()
    })
}
