//! Reads the documents of one source together, since a later one may revoke or explain what an earlier one listed.

use std::{fs::File, io::Read, path::Path};

use encoding_rs_io::DecodeReaderBytesBuilder;
use foldhash::HashMap;
use serde::Deserialize;
use spoor_records::Time;

use crate::{
    error::{LoadError, MAX_INDICATORS},
    index::Indicators,
    json::{Gathered, parse},
    list, misp,
    sink::Sink,
    stix,
};

pub const DEFAULT_CONFIDENCE: u8 = 70;

/// The envelopes of STIX, TAXII and MISP, which share no key that they use differently.
#[derive(Default, Deserialize)]
struct Document {
    #[serde(rename = "type")]
    kind: Option<String>,
    objects: Option<Gathered<stix::Version>>,
    more: Option<bool>,
    next: Option<String>,
    #[serde(rename = "Event")]
    event: Option<misp::Event>,
    response: Option<Vec<Document>>,
}

/// What a document says about the pages that follow it.
#[derive(Default)]
pub(crate) struct Page {
    pub events: usize,
    pub more: bool,
    pub next: Option<String>,
}

pub struct Loader {
    sink: Sink,
    stix: Vec<stix::Version>,
    events: HashMap<String, misp::Digest>,
}

impl Loader {
    pub fn new(now: Time, usual_confidence: u8) -> Self {
        Self { sink: Sink::new(now, usual_confidence), stix: Vec::new(), events: HashMap::default() }
    }

    /// Takes a STIX bundle, MISP events or a plain list, which is never in memory whole.
    pub fn add(&mut self, bytes: impl Read) -> Result<(), LoadError> {
        let mut text =
            DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(bytes);
        let mut head = Vec::new();
        text.by_ref().take(1 << 16).read_to_end(&mut head)?;
        let text = head.as_slice().chain(text);
        let document = match head.trim_ascii_start() {
            [b'{', ..] => parse(text)?,
            [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => {
                Document { response: Some(parse(text)?), ..Document::default() }
            }
            // An error page is full of domain names.
            [b'<', ..] => return Err(LoadError::NoIndicators),
            _ => return list::read(text, &mut self.sink).and_then(|()| self.check_size()),
        };
        let Document { kind, objects, event, response, .. } = &document;
        if objects.is_none() && event.is_none() && response.is_none() && kind.as_deref() != Some("bundle") {
            return Err(LoadError::Foreign);
        }
        self.take(document).map(drop)
    }

    /// Takes a file, or every file under a directory. Returns a sentence for each that could not be read.
    pub fn add_path(&mut self, path: &Path) -> Vec<String> {
        let visible =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
        let mut problems = Vec::new();
        for entry in
            walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(visible)
        {
            match entry {
                Err(error) => problems.push(error.to_string()),
                Ok(entry) if entry.file_type().is_dir() => {}
                Ok(entry) => match File::open(entry.path()).map_err(LoadError::from).and_then(|file| self.add(file)) {
                    // A folder of feeds also holds a licence, a README and a manifest.
                    Err(LoadError::NoIndicators | LoadError::Foreign)
                        if entry.depth() > 0 && is_companion(entry.path()) => {}
                    outcome => {
                        problems.extend(outcome.err().map(|error| format!("{}: {error}", entry.path().display())))
                    }
                },
            }
        }
        problems
    }

    pub fn finish(mut self) -> Indicators {
        stix::drain_into(self.stix, &mut self.sink);
        for event in self.events.into_values() {
            event.drain_into(&mut self.sink);
        }
        self.sink.finish()
    }

    /// Takes one reply of a TAXII or MISP server, which may be an empty object.
    pub(crate) fn add_page(&mut self, json: impl Read) -> Result<Page, LoadError> {
        self.take(parse(json)?)
    }

    /// Of two versions of an event the later wins, which is how MISP withdraws an attribute.
    pub(crate) fn add_event(&mut self, event: misp::Digest) {
        if self.events.get(&event.uuid).is_none_or(|known| known.timestamp <= event.timestamp) {
            self.events.insert(event.uuid.clone(), event);
        }
    }

    fn take(&mut self, document: Document) -> Result<Page, LoadError> {
        let mut objects = document.objects.unwrap_or_default().0;
        if self.stix.is_empty() {
            self.stix = objects;
        } else {
            self.stix.append(&mut objects);
        }
        let nested = document.response.into_iter().flatten().filter_map(|inner| inner.event);
        let mut page = Page { events: 0, more: document.more == Some(true), next: document.next };
        for event in document.event.into_iter().chain(nested) {
            page.events += 1;
            self.add_event(event.digest());
        }
        self.check_size().map(|()| page)
    }

    fn check_size(&self) -> Result<(), LoadError> {
        let in_events: usize = self.events.values().map(misp::Digest::size).sum();
        let total = self.sink.count() + self.stix.len() + in_events;
        if total > MAX_INDICATORS { Err(LoadError::TooMany) } else { Ok(()) }
    }
}

fn is_companion(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default();
    ["license", "readme", "manifest"].iter().any(|name| stem.eq_ignore_ascii_case(name))
}
