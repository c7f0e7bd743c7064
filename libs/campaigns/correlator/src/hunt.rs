//! Matches threat intelligence against the peers that the graph remembers.
//!
//! The graph already keeps weeks of who talked to whom. Asking it costs flows nothing, and finds a contact from before
//! an indicator arrived in the same way as a new one.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    sync::Arc,
};

use anyhow::bail;
use spoor_alerts::{Signal, SignalKind};
use spoor_findings::{
    Stage,
    question::{Answer, Contact, PeerPage, Question},
};
use spoor_intel::{Context, Indicator, Indicators};
use spoor_records::Time;

use crate::{Event, content_id, name_list::name_list, policy};

/// With each one's contacts, this many fit one NATS message.
const PEERS_IN_QUESTION: usize = 100;
/// Of actors, and of threats, in one signal.
const MAX_NAMES: usize = 8;

/// Cheap to clone.
#[derive(Clone, Default)]
pub struct Hunter {
    sources: BTreeMap<String, Arc<Indicators>>,
}

struct Hit<'a> {
    source: &'a str,
    indicator: &'a Indicator,
    context: &'a Context,
}

/// A peer that at least one indicator matches.
struct ListedPeer<'a> {
    hits: Vec<Hit<'a>>,
    /// It also goes by names that nobody lists, so it is a content network or a shared host.
    has_unlisted_names: bool,
}

impl Hunter {
    pub fn set_source(&mut self, name: &str, indicators: Indicators) {
        self.sources.insert(name.to_owned(), Arc::new(indicators));
    }

    pub fn is_empty(&self) -> bool {
        self.sources.values().all(|source| source.is_empty())
    }

    /// Looks at the peers heard from `since`, or with `None` at all of them. Also returns the next call's `since`.
    pub fn hunt(
        &self,
        since: Option<Time>,
        ask: impl Fn(Question) -> anyhow::Result<Answer>,
    ) -> anyhow::Result<(Vec<Event>, Option<Time>)> {
        let Answer::Status(status) = ask(Question::Status)? else { bail!("the graph answered another question") };
        // A backfill turns the graph's clock back.
        let since = since.filter(|since| status.event_time >= Some(*since)).unwrap_or(Time(i64::MIN));
        let mut events = Vec::new();
        let mut after = None;
        loop {
            let Answer::Peers(page) = ask(Question::Peers { since, after })? else { bail!("the graph sent no peers") };
            let listed = self.listed_peers(&page);
            let addresses: Vec<IpAddr> = listed.keys().copied().collect();
            for peers in addresses.chunks(PEERS_IN_QUESTION) {
                let Answer::Contacts(contacts) = ask(Question::Contacts(peers.to_vec()))? else {
                    bail!("the graph sent no contacts")
                };
                for contact in &contacts {
                    let Some(peer) = listed.get(&contact.peer.address) else { continue };
                    let is_shared = peer.has_unlisted_names || policy::is_popular(contact.clients.into(), status.hosts);
                    events.extend(signal_of(contact, &peer.hits, is_shared).map(Event::Signal));
                }
            }
            after = page.peers.last().map(|(address, _)| *address);
            if !page.more || after.is_none() {
                return Ok((events, status.event_time));
            }
        }
    }

    fn listed_peers(&self, page: &PeerPage) -> BTreeMap<IpAddr, ListedPeer<'_>> {
        let mut listed = BTreeMap::new();
        for (address, names) in &page.peers {
            let hits_under = |names: &[String]| self.hits(|source| source.of_peer(*address, names, page.now));
            let hits = hits_under(names);
            if !hits.is_empty() {
                let has_unlisted_names = names.iter().any(|name| hits_under(std::slice::from_ref(name)).is_empty());
                listed.insert(*address, ListedPeer { hits, has_unlisted_names });
            }
        }
        listed
    }

    /// Adds what is known of an event's files. Routine activity becomes a signal if one of them is listed.
    pub fn enrich(&self, event: &mut Event) {
        let (Event::Signal(signal) | Event::Activity(signal)) = event else { return };
        let hits =
            self.hits(|source| signal.hashes.iter().flat_map(|hash| source.of_hash(hash, signal.time)).collect());
        if !hits.is_empty() {
            let mut signal = signal.clone();
            let sources = apply_hits(&mut signal, &hits.iter().collect::<Vec<_>>());
            signal.description = format!("{}; its file is listed by {sources}", signal.description);
            *event = Event::Signal(signal);
        }
    }

    fn hits<'a>(&'a self, find: impl Fn(&'a Indicators) -> Vec<&'a Indicator>) -> Vec<Hit<'a>> {
        let mut hits = Vec::new();
        for (source, indicators) in &self.sources {
            for indicator in find(indicators) {
                hits.push(Hit { source, indicator, context: indicators.context(indicator) });
            }
        }
        hits
    }
}

/// Gives a signal the confidence, actors and threats of some indicators. Returns their sources and threats in words.
fn apply_hits(signal: &mut Signal, hits: &[&Hit]) -> String {
    let actors: BTreeSet<&String> = hits.iter().flat_map(|hit| &hit.context.actors).collect();
    let threats: BTreeSet<&String> = hits.iter().flat_map(|hit| &hit.context.threats).collect();
    signal.actors = actors.into_iter().take(MAX_NAMES).cloned().collect();
    signal.threats = threats.into_iter().take(MAX_NAMES).cloned().collect();
    let strongest = hits.iter().map(|hit| hit.indicator.confidence).max().unwrap_or(0);
    signal.confidence = signal.confidence.max(f32::from(strongest) / 100.0);
    let sources = name_list(hits.iter().map(|hit| hit.source));
    if signal.threats.is_empty() { sources } else { format!("{sources} under {}", name_list(&signal.threats)) }
}

fn signal_of(contact: &Contact, hits: &[Hit], shared: bool) -> Option<Signal> {
    let on_port = |hit: &&Hit| contact.inbound || hit.indicator.port.is_none_or(|port| port == contact.port);
    let hits: Vec<&Hit> = hits.iter().filter(on_port).collect();
    let strongest = hits.iter().max_by_key(|hit| hit.indicator.confidence)?;
    let Contact { host, peer, port, .. } = *contact;
    let mut signal = Signal {
        source: strongest.source.to_owned(),
        peer: Some(peer.address),
        port: Some(port),
        ..Signal::blank(SignalKind::Intelligence, contact.last_seen, host)
    };
    let sources = apply_hits(&mut signal, &hits);
    let (client, server) = if contact.inbound { (peer, host) } else { (host, peer) };
    let first = contact.first_seen.whole_seconds();
    let listed = &strongest.indicator.observable;
    signal.description =
        format!("{client} first contacted {server} on port {port} at {first}; {listed} is listed by {sources}");
    signal.shared_peer = shared && !contact.inbound && policy::is_hostile(&signal);
    // Every exposed server is visited by listed scanners, and a popular peer accuses none of its clients.
    if shared || contact.inbound {
        signal.confidence = 0.0;
    }
    if policy::is_sighting(&signal) {
        signal.stages.push(Stage::CommandAndControl);
    }
    signal.id = content_id(format!("{} {} {:?}", signal.description, signal.confidence, signal.actors));
    Some(signal)
}

/// What a file or directory of intelligence is called in alerts: its last two parts, which tell `a/ips` from `b/ips`.
pub fn source_name(path: &std::path::Path) -> String {
    let skipped = path.components().count().saturating_sub(2);
    path.components().skip(skipped).collect::<std::path::PathBuf>().display().to_string()
}
