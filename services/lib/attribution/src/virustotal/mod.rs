//! Gets reports by hash, through a cache that is also a directory of reports to train on.

mod api;
mod quota;

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use api::Api;
pub use api::LookupError;
use quota::Ledger;
pub use quota::{Clock, Quota, SystemClock};
use serde_json::{Value, json};
use spoor_outbound::{Endpoint, Http, OutboundError, Reach, Tls};

use crate::{Report, parse_hash, replace_file, report::BEHAVIOUR_KEY};

pub const DEFAULT_URL: &str = "https://www.virustotal.com/api/v3";

/// Holds a file for each hash that is not a report's own name: empty if VirusTotal knew none, or else the SHA-256.
const NOTES: &str = ".hashes";
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(86_400);

pub struct Options {
    pub url: String,
    pub key: String,
    pub quota: Quota,
    pub cache: PathBuf,
    pub with_behaviour: bool,
    /// After this, a cached report is fetched again.
    pub max_age: Option<Duration>,
}

pub struct VirusTotal {
    api: Api,
    cache: PathBuf,
    with_behaviour: bool,
    max_age: Option<Duration>,
}

fn is_younger(path: &Path, age: Option<Duration>) -> bool {
    let written = path.metadata().and_then(|metadata| metadata.modified());
    written.is_ok_and(|written| age.is_none_or(|age| written.elapsed().unwrap_or_default() < age))
}

impl VirusTotal {
    /// Connects to nothing.
    pub fn new(options: Options, reach: &Reach, clock: Box<dyn Clock>) -> Result<Self, LookupError> {
        let Options { url, key, quota, cache, with_behaviour, max_age } = options;
        Endpoint::parse(&url, &["https", "http"])?;
        if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(OutboundError::Setting("the VirusTotal key is empty, or holds more than a key".into()).into());
        }
        fs::create_dir_all(cache.join(NOTES))?;
        let http = Http::new(reach, Tls::load(reach, None, None)?, Duration::from_secs(60))?;
        let (root, ledger) = (url.trim_end_matches('/').to_owned(), Ledger::new(&cache, &key, quota));
        Ok(Self { api: Api { http, root, key, ledger, clock }, cache, with_behaviour, max_age })
    }

    /// What an earlier lookup found, of any age. It asks nobody.
    pub fn cached(&self, hash: &str) -> Option<Report> {
        Report::from_json(&self.saved(&parse_hash(hash)?, None)?).ok()
    }

    /// `None` if VirusTotal has never seen the file.
    pub fn look_up(&self, hash: &str) -> Result<Option<Report>, LookupError> {
        let hash = parse_hash(hash).ok_or_else(|| LookupError::Refused("that is not a hash".into()))?;
        let note = self.cache.join(NOTES).join(&hash);
        let mut reply = match self.saved(&hash, self.max_age) {
            Some(reply) => reply,
            None if is_younger(&note, Some(ASK_AGAIN_AFTER)) && fs::read(&note)?.is_empty() => return Ok(None),
            None => match self.api.get(&format!("files/{hash}"))? {
                None => return Ok(replace_file(&note, b"").map(|()| None)?),
                Some(reply) => self.save(&hash, &reply).map(|_| reply)?,
            },
        };
        if self.with_behaviour && reply.get(BEHAVIOUR_KEY).is_none() {
            let summary = self.api.get(&format!("files/{hash}/behaviour_summary"))?;
            reply[BEHAVIOUR_KEY] = summary.map_or(json!({}), |mut summary| summary["data"].take());
            return self.save(&hash, &reply).map(Some);
        }
        Ok(Report::from_json(&reply).ok())
    }

    /// Deletes the oldest reports and notes, until at most `most` of each are left.
    pub fn trim(&self, most: usize) -> io::Result<()> {
        for directory in [self.cache.clone(), self.cache.join(NOTES)] {
            let paths = fs::read_dir(directory)?.flatten().map(|entry| entry.path());
            let ours = paths.filter(|path| path.file_stem().and_then(|stem| parse_hash(stem.to_str()?)).is_some());
            let mut dated: Vec<_> =
                ours.filter_map(|path| Some((path.metadata().ok()?.modified().ok()?, path))).collect();
            dated.sort();
            dated.iter().rev().skip(most).try_for_each(|(_, path)| fs::remove_file(path))?;
        }
        Ok(())
    }

    fn saved(&self, hash: &str, max_age: Option<Duration>) -> Option<Value> {
        let noted = || parse_hash(&fs::read_to_string(self.cache.join(NOTES).join(hash)).ok()?);
        let path = self.cache.join(format!("{}.json", if hash.len() == 64 { hash.to_owned() } else { noted()? }));
        let reply = serde_json::from_slice(&fs::read(&path).ok().filter(|_| is_younger(&path, max_age))?).ok()?;
        Some(reply).filter(|reply| Report::from_json(reply).is_ok())
    }

    fn save(&self, hash: &str, reply: &Value) -> Result<Report, LookupError> {
        let report = Report::from_json(reply).map_err(LookupError::Refused)?;
        if !report.hashes().any(|own| own == hash) {
            return Err(LookupError::Refused(format!("its reply is about {}", report.sha256)));
        }
        replace_file(&self.cache.join(format!("{}.json", report.sha256)), reply.to_string().as_bytes())?;
        for other in &report.other_hashes {
            replace_file(&self.cache.join(NOTES).join(other), report.sha256.as_bytes())?;
        }
        Ok(report)
    }
}
