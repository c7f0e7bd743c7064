//! Fetches a feed whole, so that what its publisher has deleted goes too.

use std::{collections::BTreeMap, io::Read, thread, time::Duration};

use backon::{BlockingRetryable, ExponentialBuilder};
use data_encoding::BASE64;
use serde::Deserialize;
use serde_json::{Value, json};
use spoor_http::{Egress, Endpoint, Http, OutboundError, Reply, Streamed, Tls};
use spoor_records::Time;
use spoor_settings::{Feed, FeedKind};

use crate::{DEFAULT_CONFIDENCE, Indicators, LoadError, Loader, json::parse, misp};

const EVENTS_IN_PAGE: usize = 50;
const MAX_PAGES: usize = 100_000;
/// Pauses of 2, 4 and 8 seconds, unless the server asks for others.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new().with_min_delay(Duration::from_secs(2)).with_max_times(3);
const MAX_ERROR_BYTES: u64 = 1 << 16;
/// MISP counts requests over 15 minutes.
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error(transparent)]
    Outbound(#[from] OutboundError),
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error("the server answered {status}{detail}")]
    Status { status: u16, detail: String },
    #[error("the server's pages do not advance")]
    Paging,
}

/// Why one attempt at a request failed.
enum Failure {
    Outbound(OutboundError),
    Refused(Box<Reply<Streamed>>),
}

impl Failure {
    fn asked_wait(&self) -> Option<Duration> {
        let Self::Refused(reply) = self else { return None };
        let rate_limit_reset = reply.header("x-rate-limit-reset").filter(|_| reply.status == 429);
        reply.retry_after().or_else(|| rate_limit_reset?.parse().ok().map(Duration::from_secs))
    }

    fn may_pass(&self) -> bool {
        let is_passing = matches!(self, Self::Refused(reply) if matches!(reply.status, 429 | 502..=504));
        is_passing && self.asked_wait().is_none_or(|wait| wait <= LONGEST_WAIT)
    }
}

impl From<Failure> for FetchError {
    fn from(failure: Failure) -> Self {
        let reply = match failure {
            Failure::Outbound(error) => return error.into(),
            Failure::Refused(reply) => reply,
        };
        // TAXII's errors have a title, and MISP's a message.
        let error: Value = parse(reply.body.take(MAX_ERROR_BYTES)).unwrap_or_default();
        let detail = error["title"].as_str().or(error["message"].as_str()).map(|text| format!(": {text:.200}"));
        Self::Status { status: reply.status, detail: detail.unwrap_or_default() }
    }
}

pub struct Fetcher {
    feed: Feed,
    http: Http,
    authorization: Option<String>,
    /// A MISP feed's events, which are fetched again only when its manifest says that they changed.
    events: BTreeMap<String, (u64, misp::Digest)>,
}

impl Fetcher {
    /// Checks the settings and reads their Secrets. It connects to nothing.
    pub fn new(feed: &Feed, egress: &Egress) -> Result<Self, OutboundError> {
        Endpoint::parse(&feed.url, &["https", "http"])?;
        let token = feed.token.as_ref().map(|token| egress.secret(token)).transpose()?;
        let authorization = token.map(|token| match &feed.username {
            Some(user) => format!("Basic {}", BASE64.encode(format!("{user}:{token}").as_bytes())),
            None if feed.kind == FeedKind::Misp => token,
            None => format!("Bearer {token}"),
        });
        let http = Http::new(egress, Tls::load(egress, feed.ca.as_ref(), None)?, Duration::from_secs(600))?;
        Ok(Self { feed: feed.clone(), http, authorization, events: BTreeMap::new() })
    }

    pub fn fetch(&mut self, now: Time) -> Result<Indicators, FetchError> {
        let mut loader = self.loader(now);
        self.fetch_into(&mut loader)?;
        Ok(loader.finish())
    }

    pub fn loader(&self, now: Time) -> Loader {
        Loader::new(now, self.feed.confidence.unwrap_or(DEFAULT_CONFIDENCE))
    }

    /// After an error the loader may be finished only over an earlier load: half a feed would look like the withdrawal of the rest.
    pub fn fetch_into(&mut self, loader: &mut Loader) -> Result<(), FetchError> {
        match self.feed.kind {
            FeedKind::File => {
                let reply = self.request(&self.feed.url, "*/*", None)?;
                match reply.header("content-length") {
                    Some(_) => Ok(loader.add_of_known_length(reply.body)?),
                    None => Ok(loader.add(reply.body)?),
                }
            }
            FeedKind::Misp => loader.add_pages(|loader| self.misp(loader)),
            FeedKind::MispFeed => loader.add_pages(|loader| self.misp_feed(loader)),
            FeedKind::Taxii => loader.add_pages(|loader| self.taxii(loader)),
        }
    }

    fn base(&self, suffix: &str) -> String {
        self.feed.url.trim_end_matches('/').trim_end_matches(suffix).to_owned()
    }

    fn misp(&self, loader: &mut Loader) -> Result<(), FetchError> {
        let url = format!("{}/events/restSearch", self.base("/events/restSearch"));
        for page in 1..MAX_PAGES {
            let search = json!({
                "returnFormat": "json", "page": page, "limit": EVENTS_IN_PAGE,
                "published": true, "enforceWarninglist": true,
            });
            // A short page is not the last: MISP drops events that the user may not see after it has cut the page.
            if loader.add_misp_page(self.request(&url, "application/json", Some(&search.to_string()))?.body)?.events
                == 0
            {
                return Ok(());
            }
        }
        Err(FetchError::Paging)
    }

    fn misp_feed(&mut self, loader: &mut Loader) -> Result<(), FetchError> {
        #[derive(Deserialize)]
        struct File {
            #[serde(rename = "Event")]
            event: misp::Event,
        }
        let base = self.base("/manifest.json");
        let manifest = self.request(&format!("{base}/manifest.json"), "application/json", None)?;
        let mut manifest: BTreeMap<String, Value> = parse(manifest.body)?;
        let has_keys = !manifest.is_empty();
        manifest.retain(|uuid, _| uuid.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-'));
        if has_keys && manifest.is_empty() {
            return Err(LoadError::Foreign.into());
        }
        self.events
            .retain(|uuid, (stamp, _)| manifest.get(uuid).is_some_and(|new| misp::number(&new["timestamp"]) == *stamp));
        for (uuid, listed) in manifest {
            if !self.events.contains_key(&uuid) {
                let reply = self.request(&format!("{base}/{uuid}.json"), "application/json", None)?;
                let file: File = parse(reply.body)?;
                self.events.insert(uuid, (misp::number(&listed["timestamp"]), file.event.digest()));
            }
        }
        for (_, event) in self.events.values() {
            loader.add_event(event.clone());
        }
        Ok(())
    }

    fn taxii(&self, loader: &mut Loader) -> Result<(), FetchError> {
        let mut query: BTreeMap<&str, String> = BTreeMap::new();
        for _ in 0..MAX_PAGES {
            let encoded = serde_urlencoded::to_string(&query).unwrap_or_default();
            let url = format!("{}/objects/?{encoded}", self.base("/objects"));
            let mut reply = self.request(url.trim_end_matches('?'), "application/taxii+json;version=2.1", None)?;
            let page = loader.add_taxii_page(&mut reply.body)?;
            if !page.more {
                return Ok(());
            }
            // `next` goes with the query that produced it. A server without it pages by the time of addition.
            let before = query.clone();
            match (page.next.filter(|next| !next.is_empty()), reply.header("x-taxii-date-added-last")) {
                (Some(next), _) => drop(query.insert("next", next)),
                (None, Some(last)) => query = BTreeMap::from([("added_after", last.to_owned())]),
                (None, None) => {}
            }
            if query == before {
                break;
            }
        }
        Err(FetchError::Paging)
    }

    /// Waits out rate limits and passing faults.
    fn request(&self, url: &str, accept: &str, body: Option<&str>) -> Result<Reply<Streamed>, FetchError> {
        let mut headers = vec![("accept", accept)];
        headers.extend(self.authorization.as_deref().map(|value| ("authorization", value)));
        headers.extend(body.map(|_| ("content-type", "application/json")));
        let attempt = || {
            let sent = match body {
                None => self.http.stream_get(url, &headers),
                Some(body) => self.http.stream_send("POST", url, &headers, body),
            };
            let reply = sent.map_err(Failure::Outbound)?;
            if reply.is_success() { Ok(reply) } else { Err(Failure::Refused(Box::new(reply))) }
        };
        // backon's blocking sleeper is not shown the failure, which may name its own wait.
        let wait = |failure: &Failure, pause| thread::sleep(failure.asked_wait().unwrap_or(pause));
        Ok(attempt.retry(BACKOFF).when(Failure::may_pass).notify(wait).sleep(|_| {}).call()?)
    }
}
