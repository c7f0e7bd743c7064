//! What Spoor keeps of a VirusTotal file report, of either version.

mod engines;
mod json;
mod parse;
mod platform;
mod read;
mod v2;
mod v3;

pub use read::{read_path, read_stream};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use spoor_types::malware::Platforms;

/// The key under which a saved report carries its sandbox summary.
pub(crate) const BEHAVIOUR_KEY: &str = "behaviour_summary";

/// Only `sha256` is always there. File names, community rules and comments are not kept: they often quote the very
/// publication that named the group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub sha256: String,
    /// Its SHA-1 and MD5, for finding it.
    pub other_hashes: Vec<String>,
    pub size: Option<u64>,
    pub file_type: Option<String>,
    pub magic: Option<String>,
    pub platforms: Platforms,
    /// Seconds since 1970, like the other times.
    pub first_seen: Option<i64>,
    /// When the engines last looked. It is no evidence, and only chooses between reports on one file.
    pub analysed: Option<i64>,
    pub detections: Option<Detections>,
    /// What antivirus engines call it, most votes first.
    pub families: Vec<String>,
    pub categories: Vec<String>,
    pub tags: Vec<String>,
    pub cves: Vec<String>,
    /// API calls in a sandbox.
    pub calls: Vec<String>,
    pub ssdeep: Option<String>,
    pub tlsh: Option<String>,
    pub vhash: Option<String>,
    pub import_hash: Option<String>,
    pub compiled: Option<i64>,
    /// The tools in the Rich header, each with its count of objects.
    pub compilers: Vec<String>,
    pub entry_point: Option<u64>,
    pub libraries: Vec<Library>,
    pub exports: Vec<String>,
    pub sections: Vec<Part>,
    pub resources: Vec<Part>,
    pub languages: Vec<String>,
    pub overlay: Option<Part>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Detections {
    pub malicious: u32,
    /// Those that gave a verdict. Never zero.
    pub engines: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Library {
    pub name: String,
    pub functions: Vec<String>,
}

/// A section, a resource or an overlay.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// A section's name, or a resource's type.
    pub name: String,
    /// A section's permissions, or else the type of the content.
    pub kind: Option<String>,
    pub size: Option<u64>,
    /// Bits in a byte.
    pub entropy: Option<f32>,
    pub hash: Option<String>,
}

impl Detections {
    fn new(malicious: u64, engines: u64) -> Option<Self> {
        let engines = engines.max(malicious).try_into().ok().filter(|&engines| engines > 0)?;
        Some(Self { malicious: malicious as u32, engines })
    }

    pub fn ratio(self) -> f32 {
        self.malicious as f32 / self.engines.max(1) as f32
    }
}

impl Report {
    /// Reads a v3 reply, its `data` or `attributes` alone, or a v2 reply. A field of the wrong type counts as missing.
    pub fn from_json(value: &Value) -> Result<Self, String> {
        if let Some(code) = json::text(&value["error"]["code"]) {
            return Err(format!("it is VirusTotal's {code}, not a report"));
        }
        if value["response_code"].as_i64().is_some_and(|code| code != 1) {
            return Err("it says that VirusTotal has no report on the file".into());
        }
        let object = value.get("data").unwrap_or(value);
        let is_v2 = ["scans", "positives", "response_code"].iter().any(|key| value.get(key).is_some());
        let (mut report, fields) = match (object.get("attributes"), json::text(&object["type"])) {
            _ if is_v2 => (v2::read(value), value),
            (Some(_), Some(kind)) if kind != "file" => return Err(format!("it describes a {kind}, not a file")),
            (attributes, _) => (v3::read(attributes.unwrap_or(object)), attributes.unwrap_or(object)),
        };
        let hash = |value: &Value, digits| parse_hash(value.as_str()?).filter(|hash| hash.len() == digits);
        let sha256 = hash(&fields["sha256"], 64).or_else(|| hash(&object["id"], 64));
        report.sha256 = sha256.ok_or("it has no SHA-256, so it is no file report")?;
        report.other_hashes = hash(&fields["sha1"], 40).into_iter().chain(hash(&fields["md5"], 32)).collect();
        report.size = json::whole(&fields["size"]);
        report.ssdeep = json::text(&fields["ssdeep"]);
        report.tlsh = json::text(&fields["tlsh"]);
        report.vhash = json::text(&fields["vhash"]);

        let behaviour = &value[BEHAVIOUR_KEY];
        report.calls = json::texts(&behaviour["calls_highlighted"]);
        for tag in json::texts(&fields["tags"]).into_iter().chain(json::texts(&behaviour["tags"])) {
            let tag = tag.to_lowercase().replace('_', "-");
            if tag.starts_with("cve-") { report.cves.push(tag.to_uppercase()) } else { report.tags.push(tag) }
        }
        for list in [&mut report.tags, &mut report.cves, &mut report.calls, &mut report.languages] {
            list.sort_unstable();
            list.dedup();
        }
        if let Some(platform) = platform::of_format(&report) {
            report.platforms = Platforms::from([platform]);
        }
        Ok(report)
    }

    pub fn hashes(&self) -> impl Iterator<Item = &String> {
        [&self.sha256].into_iter().chain(&self.other_hashes)
    }

    /// Whether this report, which was read later, takes the place of another on the same file.
    pub fn supersedes(&self, earlier: &Self) -> bool {
        self.analysed.zip(earlier.analysed).is_none_or(|(own, other)| own >= other)
    }

    /// Its most common name that is not a word for a file type or a way of detecting.
    pub fn family(&self) -> Option<&String> {
        self.families.iter().find(|name| !engines::is_generic(name) && !engines::is_heuristic(name))
    }
}

/// An MD5, SHA-1 or SHA-256, in lower case.
pub fn parse_hash(text: &str) -> Option<String> {
    let text = text.trim();
    let is_hash = matches!(text.len(), 32 | 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_hash.then(|| text.to_ascii_lowercase())
}

/// Evidence that a model can be made to do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Omission {
    /// All that antivirus engines call a file: its family names and its categories.
    Names,
    /// When it was first seen, and when it was compiled.
    Dates,
}

impl Omission {
    pub fn apply(self, report: &mut Report) {
        match self {
            Self::Names => (report.families, report.categories) = Default::default(),
            Self::Dates => (report.first_seen, report.compiled) = (None, None),
        }
    }
}
