//! An edge's features in plain words, with the observed and the usual value.

use spoor_findings::Reason;
use spoor_model::features::{Aspect, EdgeFeature as F};

use super::units::{percent, plural, service_name, size, span};
use crate::{
    clock::SECOND,
    graph::{
        Graph,
        edge::{Edge, Service},
        habit::Habit,
        node::Node,
    },
};

const NO_BASELINE: &str = "no baseline yet";

pub(super) struct Subject<'a> {
    graph: &'a Graph,
    pub edge: &'a Edge,
    pub client: &'a Node,
    pub server: &'a Node,
    /// Only where other clients give it a baseline.
    service: Option<&'a Service>,
    usual: &'a [f32],
}

impl<'a> Subject<'a> {
    pub fn new(graph: &'a Graph, edge: &'a Edge, usual: &'a [f32]) -> Self {
        let (client, server) = (&graph.nodes[edge.key.client], &graph.nodes[edge.key.service.server]);
        let service =
            graph.services.get(&edge.key.service).filter(|s| s.clients > 2 && s.sent_day.average.get().is_some());
        Self { graph, edge, client, server, service, usual }
    }

    /// `None` where the aspect has nothing to say about this edge.
    pub fn reason(&self, aspect: Aspect, weight: f32) -> Option<Reason> {
        let (feature, observed, usual) = match aspect {
            Aspect::Context => return None,
            Aspect::Port => self.port_use(),
            Aspect::Novelty => self.novelty(),
            Aspect::Prevalence => self.prevalence(),
            Aspect::Rhythm => self.rhythm(),
            Aspect::Rate => self.rate(),
            Aspect::Failures => self.failures(),
            Aspect::Sizes => self.sizes(),
            Aspect::Volume => self.volume(),
            Aspect::Duration => self.duration(),
            Aspect::Hop => self.hop()?,
            Aspect::FanOut => self.fan_out()?,
        };
        Some(Reason {
            feature: feature.to_owned(),
            observed,
            usual: usual.unwrap_or_else(|| NO_BASELINE.to_owned()),
            weight,
        })
    }

    /// The tenant's mean of a feature, on edges that lead the same way.
    fn tenant(&self, feature: F) -> Option<f32> {
        self.usual.get(feature as usize).copied()
    }

    /// This edge's own earlier days if it has any, and otherwise the service's other clients.
    fn baseline(&self, own: f32, others: impl Fn(&Service) -> f32, unit: impl Fn(f32) -> String) -> Option<String> {
        if self.edge.calendar.days > 0 {
            return Some(format!("{} for this host", unit(own)));
        }
        self.service.map(|service| format!("{} for its other clients", unit(others(service).exp_m1())))
    }

    fn port_use(&self) -> Line {
        let share = self.tenant(crate::port::family(self.edge.key.service.port));
        (
            "service",
            service_name(self.edge),
            share.map(|share| format!("{} of traffic is of this kind", percent(share))),
        )
    }

    fn novelty(&self) -> Line {
        let ago = span(((self.graph.clock.now - self.edge.birth.at) / SECOND) as f32);
        let usual =
            self.tenant(F::Age).map(|age| format!("edges are about {} old", span((4.0 * age).exp_m1() * 900.0)));
        ("first contact", format!("{ago} ago"), usual)
    }

    fn prevalence(&self) -> Line {
        let usual = self.tenant(F::PeerClients).map(|clients| format!("about {:.0}", (clients * 4.0 / 1.5).exp_m1()));
        ("hosts that use this peer", format!("{} of {}", self.server.clients, self.graph.hosts), usual)
    }

    fn rhythm(&self) -> Line {
        let active =
            format!("active in {} of the last 12 five-minute steps", (self.edge.recent_steps & 0xfff).count_ones());
        let observed = match self.edge.rhythm.periodicity() {
            Some(beat) => format!("every {} ± {}, {active}", span(beat.period_seconds), percent(beat.jitter)),
            None => active,
        };
        ("timing", observed, self.tenant(F::RecentHour).map(|share| format!("active in {:.0} of 12", 12.0 * share)))
    }

    fn rate(&self) -> Line {
        let unit = |count: f32| format!("{count:.0}");
        let usual = self.baseline(self.edge.opened.usual.hour, |service| service.opened_hour.mean, unit);
        let tenant =
            || self.tenant(F::OpenedHour).map(|rate| format!("{} on other edges", unit((4.0 * rate).exp_m1())));
        ("connections in about the last hour", unit(self.edge.opened.hour), usual.or_else(tenant))
    }

    fn failures(&self) -> Line {
        ("connections unanswered", percent(self.edge.unanswered.mean), self.tenant(F::Unanswered).map(percent))
    }

    fn sizes(&self) -> Line {
        let (sent, received) = (self.edge.sent_size.average.get(), self.edge.received_size.average.get());
        let [sent, received] =
            [sent, received].map(|logarithm| logarithm.map_or("unknown".to_owned(), |l| size(l.exp_m1())));
        let typical = |feature| self.tenant(feature).map(|value| size((4.0 * value + 3.0).exp()));
        let usual =
            typical(F::SentSize).zip(typical(F::ReceivedSize)).map(|(out, back)| format!("{out} out, {back} back"));
        ("size of a connection", format!("{sent} out, {received} back"), usual)
    }

    fn volume(&self) -> Line {
        let habit = if self.server.profile.is_some() { Habit::Push } else { Habit::Upload };
        let profile = self.client.profile.as_deref().filter(|profile| profile.calendar.days > 0);
        let host = || {
            profile.map(|p| {
                format!("{} from this host to all such peers", size(p.meter(habit, self.graph.clock.step).usual.day))
            })
        };
        let usual = self.baseline(self.edge.sent.usual.day, |service| service.sent_day.average.mean, size);
        ("bytes sent in about the last day", size(self.edge.sent.day), usual.or_else(host))
    }

    fn duration(&self) -> Line {
        let usual = self.tenant(F::LongestDuration).map(|longest| span((6.0 * longest).exp_m1()));
        ("longest connection", span(self.edge.longest_seconds), usual)
    }

    fn hop(&self) -> Option<Line> {
        let hop = self.graph.hops.recent.get(&self.edge.key.ends())?;
        let observed = match hop.path.and_then(|id| self.graph.hops.paths.get(&id)) {
            Some(path) => format!(
                "one of {} from {}",
                plural(path.hops as f32, "linked hop"),
                plural(path.sources as f32, "host")
            ),
            None => "one hop".to_owned(),
        };
        let usual = format!("such a host makes one in about {}", plural(hop.surprise.exp().max(1.0), "day"));
        Some(("first contacts on administrative ports", observed, Some(usual)))
    }

    fn fan_out(&self) -> Option<Line> {
        let profile = self.client.profile.as_deref()?;
        let habit = if self.server.profile.is_some() { Habit::NewInside } else { Habit::NewOutside };
        let new = profile.meter(habit, self.graph.clock.step);
        let usual = (profile.calendar.days > 0).then(|| format!("{:.0} for this host", new.usual.day));
        Some(("new services contacted in about the last day", format!("{:.0}", new.day), usual))
    }
}

/// A feature's name, its observed value and its usual one.
type Line = (&'static str, String, Option<String>);
