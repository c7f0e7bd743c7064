//! Internal hosts and external peers.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use spoor_records::Host;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{
    EdgeId,
    hops::Trail,
    meter::{Calendar, Fade, Meter},
};
use crate::{
    checkpoint::raw::stored_raw,
    clock::{Clock, HOUR, Millis, STEP},
};

#[derive(Serialize, Deserialize)]
pub(crate) struct Node {
    pub host: Host,
    pub born: Millis,
    /// The tenant had been watched for a day when it appeared.
    pub born_after_baseline: bool,
    pub last_seen: Millis,
    /// Distinct internal hosts that it serves.
    pub clients: u32,
    /// Of those, the ones on administrative ports.
    pub admin_clients: u32,
    /// Clients gained in about the last day, as of `newcomers_step`.
    newcomers: f32,
    newcomers_step: i64,
    /// Only internal hosts have one.
    pub profile: Option<Box<Profile>>,
}

impl Node {
    pub fn new(host: Host, internal: bool, clock: &Clock) -> Self {
        let profile = internal.then(|| Box::new(Profile::new(clock.step)));
        Self {
            host,
            born: clock.now,
            born_after_baseline: clock.observed_hours() >= 24.0,
            last_seen: clock.now,
            clients: 0,
            admin_clients: 0,
            newcomers: 0.0,
            newcomers_step: clock.step,
            profile,
        }
    }

    pub fn newcomers(&self, step: i64) -> f32 {
        self.newcomers * Fade::over(step - self.newcomers_step).day
    }

    pub fn gain_client(&mut self, step: i64) {
        (self.clients, self.newcomers, self.newcomers_step) = (self.clients + 1, self.newcomers(step) + 1.0, step);
    }

    /// Takes back what [`Self::gain_client`] added to the newcomers in the step `gained`.
    pub fn disown_newcomer(&mut self, gained: i64, step: i64) {
        let left = self.newcomers(step) - Fade::over(step - gained).day;
        (self.newcomers, self.newcomers_step) = (left.max(0.0), step);
    }

    /// It has been seen in one step only.
    pub fn is_stranger(&self) -> bool {
        self.last_seen.div_euclid(STEP) == self.born.div_euclid(STEP)
    }

    /// The /24 or /64 that it is in.
    pub fn subnet(&self) -> Subnet {
        match self.host.address {
            IpAddr::V4(v4) => Subnet(self.host.site, u64::from(v4.to_bits() >> 8)),
            IpAddr::V6(v6) => Subnet(self.host.site, (v6.to_bits() >> 64) as u64),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Subnet(u16, u64);

/// What a host's meters count.
#[derive(Clone, Copy)]
pub(crate) enum Habit {
    Opened,
    Served,
    OutsideVisits,
    Kerberos,
    NewOutside,
    NewInside,
    /// New external edges that are neither web nor name service nor time.
    NewOddPort,
    NewMail,
    /// New edges to a peer that nobody else uses.
    NewRare,
    FailedOutside,
    FailedInside,
    /// Bytes sent to the outside.
    Upload,
    /// Bytes sent to internal servers.
    Push,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Meters([Meter; Habit::Push as usize + 1]);

stored_raw!(Meters);

#[derive(Serialize, Deserialize)]
pub(crate) struct Profile {
    pub calendar: Calendar,
    meters: Meters,
    /// It has opened or answered a connection. A scan of an empty range makes nodes that have done neither.
    pub alive: bool,
    /// Its first conversations, as either end.
    pub conversations: u8,
    /// Distinct hours in which it opened a connection.
    pub client_hours: u32,
    last_client_hour: Option<i64>,
    pub inside_servers: u32,
    pub outside_servers: u32,
    pub census: Census,
    pub last_kerberos: Option<Millis>,
    pub last_visitor: Option<Millis>,
    /// New external edges in the run of them that ended at this time.
    pub burst: (Millis, u16),
    pub trail: Trail,
    /// Nothing that it does before this time is learned as usual.
    pub suspect_until: Option<Millis>,
    /// Edges with traffic in `active_step`.
    active: Vec<EdgeId>,
    active_step: Option<i64>,
    swept_step: Option<i64>,
    /// Recent hops. They stay in view while idle, because the next hop changes what they mean.
    pub pinned: Vec<EdgeId>,
    /// How often it was scored out of turn in `notable_step`.
    pub notable: u8,
    pub notable_step: i64,
}

/// Counts of a host's live external edges, refreshed hourly.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Census {
    pub outside: u32,
    pub rare: u32,
    /// Rare and recurring: the updaters and chat clients that only this host runs.
    pub rare_rhythms: u32,
}

impl Profile {
    fn new(step: i64) -> Self {
        Self {
            calendar: Calendar::new(step),
            meters: Meters(Default::default()),
            alive: false,
            conversations: 0,
            client_hours: 0,
            last_client_hour: None,
            inside_servers: 0,
            outside_servers: 0,
            census: Census::default(),
            last_kerberos: None,
            last_visitor: None,
            burst: (0, 0),
            trail: Trail::default(),
            suspect_until: None,
            active: Vec::new(),
            active_step: None,
            swept_step: None,
            pinned: Vec::new(),
            notable: 0,
            notable_step: step,
        }
    }

    pub fn active_edges(&self, step: i64) -> &[EdgeId] {
        if self.active_step == Some(step) { &self.active } else { &[] }
    }

    /// Returns whether it is the host's first edge of the step.
    pub fn note_active(&mut self, edge: EdgeId, step: i64) -> bool {
        let is_first = self.active_step.replace(step) != Some(step);
        if is_first {
            self.active.clear();
        }
        self.active.push(edge);
        is_first
    }

    pub fn retain_edges(&mut self, is_kept: impl Fn(EdgeId) -> bool) {
        self.active.retain(|&edge| is_kept(edge));
        self.pinned.retain(|&edge| is_kept(edge));
    }

    /// True once for each step in which the host was active.
    pub fn claim_for_sweep(&mut self, step: i64) -> bool {
        self.active_step == Some(step) && self.swept_step.replace(step) != Some(step)
    }

    /// Reads from each of its cache lines, for [`super::Graph::look_ahead`].
    pub fn glance(&self) -> impl Sized + use<> {
        let meters: [f32; 7] = std::array::from_fn(|pair| self.meters.0[2 * pair].day);
        (meters, self.conversations, self.last_client_hour, self.active_step, self.active.len(), self.calendar.step)
    }

    pub fn is_suspect(&self, now: Millis) -> bool {
        self.suspect_until.is_some_and(|until| now < until)
    }

    pub fn advance(&mut self, clock: &Clock) {
        if self.calendar.step == clock.step {
            return;
        }
        let (fade, lesson) = self.calendar.advance(clock.step, self.is_suspect(clock.now));
        for (habit, meter) in self.meters.0.iter_mut().enumerate() {
            *meter = meter.faded(fade);
            if let Some(lesson) = lesson {
                meter.close_day(lesson, if habit >= Habit::Upload as usize { 1e6 } else { 3.0 });
            }
        }
        if let Some(lesson) = lesson {
            self.trail.close_day(lesson);
        }
    }

    pub fn note_client(&mut self, now: Millis) {
        self.alive = true;
        self.client_hours += u32::from(self.last_client_hour.replace(now / HOUR) != Some(now / HOUR));
    }

    pub fn add(&mut self, habit: Habit, amount: f32) {
        self.meters.0[habit as usize].add(amount);
    }

    #[inline]
    pub fn meter(&self, habit: Habit, step: i64) -> Meter {
        self.meters.0[habit as usize].faded(Fade::over(step - self.calendar.step))
    }
}
