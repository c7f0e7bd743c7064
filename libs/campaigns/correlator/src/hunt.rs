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
    question::{Answer, Contact, Question},
};
use spoor_intel::{Context, Indicator, Indicators};
use spoor_records::Time;

use crate::{Event, store::content_id, story::list};

/// With each one's contacts, this many fit one NATS message.
const PEERS_IN_QUESTION: usize = 100;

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
        let popular = (status.hosts / 20).max(10);
        // A backfill turns the graph's clock back.
        let since = since.filter(|since| status.event_time >= Some(*since)).unwrap_or(Time(i64::MIN));
        let (mut events, mut after) = (Vec::new(), None);
        loop {
            let Answer::Peers(page) = ask(Question::Peers { since, after })? else { bail!("the graph sent no peers") };
            let mut listed: BTreeMap<IpAddr, (Vec<Hit>, bool)> = BTreeMap::new();
            for (address, names) in &page.peers {
                let hits = |names: &[String]| self.hits(|source| source.of_peer(*address, names, page.now));
                let all = hits(names);
                if !all.is_empty() {
                    // An address that also goes by names that nobody lists is a content network or a shared host.
                    let shared = names.iter().any(|name| hits(std::slice::from_ref(name)).is_empty());
                    listed.insert(*address, (all, shared));
                }
            }
            for peers in listed.keys().copied().collect::<Vec<_>>().chunks(PEERS_IN_QUESTION) {
                let Answer::Contacts(contacts) = ask(Question::Contacts(peers.to_vec()))? else {
                    bail!("the graph sent no contacts")
                };
                events.extend(contacts.iter().filter_map(|contact| {
                    let (hits, shared) = listed.get(&contact.peer.address)?;
                    signal_of(contact, hits, *shared || u64::from(contact.clients) > popular).map(Event::Signal)
                }));
            }
            after = page.peers.last().map(|(address, _)| *address);
            if !page.more || after.is_none() {
                return Ok((events, status.event_time));
            }
        }
    }

    /// Adds what is known of an event's files. Routine activity becomes a signal if one of them is listed.
    pub fn enrich(&self, event: &mut Event) {
        let (Event::Signal(signal) | Event::Activity(signal)) = event else { return };
        let hits =
            self.hits(|source| signal.hashes.iter().flat_map(|hash| source.of_hash(hash, signal.time)).collect());
        if !hits.is_empty() {
            let mut signal = signal.clone();
            let sources = credit(&mut signal, &hits.iter().collect::<Vec<_>>());
            signal.description = format!("{}; its file is listed by {sources}", signal.description);
            *event = Event::Signal(signal);
        }
    }

    fn hits<'a>(&'a self, find: impl Fn(&'a Indicators) -> Vec<&'a Indicator>) -> Vec<Hit<'a>> {
        let of_source = |(source, all): (&'a String, &'a Arc<Indicators>)| {
            find(all).into_iter().map(move |indicator| Hit { source, indicator, context: all.context(indicator) })
        };
        self.sources.iter().flat_map(of_source).collect()
    }
}

/// Gives a signal the confidence, actors and threats of some indicators. Returns their sources and threats in words.
fn credit(signal: &mut Signal, hits: &[&Hit]) -> String {
    let names = |pick: fn(&Context) -> &Vec<String>| -> Vec<String> {
        hits.iter().flat_map(|hit| pick(hit.context)).collect::<BTreeSet<_>>().into_iter().take(8).cloned().collect()
    };
    (signal.actors, signal.threats) = (names(|context| &context.actors), names(|context| &context.threats));
    let strongest = hits.iter().map(|hit| hit.indicator.confidence).max().unwrap_or(0);
    signal.confidence = signal.confidence.max(f32::from(strongest) / 100.0);
    let sources = list(hits.iter().map(|hit| hit.source.to_owned()));
    if signal.threats.is_empty() {
        sources
    } else {
        format!("{sources} under {}", list(signal.threats.iter().cloned()))
    }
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
    let sources = credit(&mut signal, &hits);
    let (client, server) = if contact.inbound { (peer, host) } else { (host, peer) };
    let (first, listed) = (contact.first_seen.whole_seconds(), &strongest.indicator.observable);
    signal.description =
        format!("{client} first contacted {server} on port {port} at {first}; {listed} is listed by {sources}");
    signal.shared_peer = shared && !contact.inbound && signal.confidence >= 0.5;
    // Every exposed server is visited by listed scanners, and a popular peer accuses none of its clients.
    if shared || contact.inbound {
        signal.confidence = 0.0;
    }
    signal.stages.extend(signal.is_sighting().then_some(Stage::CommandAndControl));
    signal.id = content_id(format!("{} {} {:?}", signal.description, signal.confidence, signal.actors));
    Some(signal)
}

/// What a file or directory of intelligence is called in alerts: its last two parts, which tell `a/ips` from `b/ips`.
pub fn source_name(path: &std::path::Path) -> String {
    let skipped = path.components().count().saturating_sub(2);
    path.components().skip(skipped).collect::<std::path::PathBuf>().display().to_string()
}
