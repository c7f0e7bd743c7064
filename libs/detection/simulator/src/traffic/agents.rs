//! Software that calls home on a timer: updaters, chat clients, telemetry and fleet agents.

use crate::{
    connection::{Connection, Outcome},
    dice::Dice,
    seconds::{DAY, HOUR},
    world::{Span, World, within},
};

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Poll,
    /// Holds each connection until the next is due.
    LongPoll,
    /// One connection for hours, logged whole.
    Persistent,
    /// One connection for hours, logged as a record for each keep-alive.
    KeepAlive,
}

struct Agent {
    /// It moves between these every so often.
    servers: Vec<u32>,
    stickiness: f64,
    port: u16,
    udp: bool,
    style: Style,
    period: f64,
    jitter: f64,
    sent: f64,
    received: f64,
    spread: f64,
    seconds: f64,
    /// The chance that a tick makes no connection of its own.
    skips: f64,
}

impl Agent {
    /// A plain poller, as on a managed fleet.
    fn simple(dice: &mut Dice) -> Self {
        let sent = dice.scale(300.0, 8000.0);
        Self {
            servers: vec![dice.public_address()],
            stickiness: 1.0,
            port: dice.pick(&[443, 443, 443, 443, 443, 443, 443, 443, 443, 80, 8883, 8443]),
            udp: false,
            style: Style::Poll,
            period: dice.scale(240.0, 5400.0),
            jitter: dice.pick(&[0.0, 0.005, 0.02, 0.02, 0.1, 0.2, 0.25]),
            sent,
            received: sent * dice.scale(0.5, 8.0),
            spread: dice.scale(0.02, 0.4),
            seconds: dice.scale(0.2, 6.0),
            skips: 0.0,
        }
    }

    /// Desktop software, which is less tidy.
    fn desktop(dice: &mut Dice) -> Self {
        let first = dice.public_address();
        let others = (1..dice.count(1, 6))
            .map(|_| if dice.chance(0.6) { first & !0xff | dice.count(1, 250) as u32 } else { dice.public_address() });
        let servers = others.chain([first]).collect();
        let style = dice.pick(&[
            Style::Poll,
            Style::Poll,
            Style::Poll,
            Style::Poll,
            Style::Poll,
            Style::LongPoll,
            Style::Persistent,
            Style::KeepAlive,
        ]);
        let round = dice.pick(&[60.0, 120.0, 300.0, 300.0, 600.0, 900.0, 900.0, 1800.0, 3600.0, 7200.0]);
        let holds = matches!(style, Style::Persistent | Style::KeepAlive);
        Self {
            servers,
            stickiness: dice.pick(&[0.0, 0.7, 0.95, 0.99]),
            port: dice.pick(if holds {
                &[443, 443, 443, 8883, 5228, 5223, 993, 4070]
            } else {
                &[443, 443, 443, 443, 443, 443, 80, 80]
            }),
            udp: style == Style::Poll && dice.chance(0.12),
            style,
            period: if dice.chance(0.7) { round } else { dice.scale(100.0, 8000.0) },
            jitter: dice.pick(&[0.0, 0.0, 0.002, 0.01, 0.03, 0.1, 0.3, 0.95]),
            seconds: dice.scale(0.1, 300.0),
            spread: dice.scale(0.01, 1.0),
            skips: dice.sometimes(0.5, 0.05, 0.6),
            ..Self::simple(dice)
        }
    }

    fn run(&self, world: &mut World, client: u32, spans: &[Span]) {
        let mut server = world.dice.pick(&self.servers);
        let period = if self.style == Style::Persistent { world.dice.scale(HOUR, 10.0 * HOUR) } else { self.period };
        // Sometimes a service is down or blocked for a while.
        let outage = world.dice.between(0.0, world.plan.seconds);
        let outage = (outage, outage + world.dice.sometimes(0.08, 600.0, 12.0 * HOUR));
        let client_port = 49_152 + world.dice.below(16_000) as u16;
        for at in world.ticks(spans, period, self.jitter) {
            let dice = &mut world.dice;
            if !dice.chance(self.stickiness) && self.style != Style::KeepAlive {
                server = dice.pick(&self.servers);
            }
            if dice.chance(self.skips) {
                continue;
            }
            let open = if self.udp { Connection::udp } else { Connection::tcp };
            let call = open(client, server, self.port, at)
                .bytes(dice.around(self.sent, self.spread), dice.around(self.received, self.spread));
            let call = match self.style {
                Style::Poll => call.lasting(dice.around(self.seconds, 0.15).min(period)),
                Style::LongPoll => {
                    call.bytes(f64::from(call.sent) + period * 20.0, f64::from(call.received)).lasting(period * 0.97)
                }
                Style::Persistent => call
                    .bytes(period * dice.scale(0.5, 20.0), period * dice.scale(0.5, 40.0))
                    .lasting(period * dice.between(0.2, 1.0)),
                Style::KeepAlive => Connection { client_port, ..call }
                    .bytes(self.sent / 30.0, self.sent / 40.0)
                    .ending(Outcome::MidStream),
            };
            if (outage.0..outage.1).contains(&at) {
                for retry in 0..dice.count(1, 3) {
                    world.emit_outbound(call.at(at + 7.0 * retry as f64).ending(Outcome::Silent));
                }
            } else {
                world.emit_outbound(call);
            }
        }
    }
}

pub(super) fn generate(world: &mut World) {
    let (hosts, span) = (world.workstations.clone(), world.plan.seconds);
    let all_day = world.dice.chance(0.4);
    let hours = |host: &crate::world::Workstation| {
        if all_day || host.noisy { host.powered.clone() } else { host.sessions.clone() }
    };

    // Fleet agents, some of which are rolled out while we watch.
    for _ in 0..if world.plan.is_tiny() { 0 } else { world.dice.count(2, 8) } {
        let agent = Agent::simple(&mut world.dice);
        let adoption = world.dice.scale(0.04, 0.7).max(8.0 / hosts.len() as f64);
        let roll_out = world
            .dice
            .chance(0.35)
            .then(|| (world.dice.between(0.2, 0.9) * span, world.dice.scale(0.3 * HOUR, 1.5 * DAY)));
        for host in &hosts {
            if world.dice.chance(adoption) {
                let from = roll_out.map_or(-DAY, |(from, length)| from + world.dice.between(0.0, length));
                agent.run(world, host.address, &within(&hours(host), (from, span)));
            }
        }
    }

    let catalogue: Vec<Agent> = (0..150).map(|_| Agent::desktop(&mut world.dice)).collect();
    let niche = world.dice.scale(0.02, 0.25);
    for host in &hosts {
        // What one person installed long ago and, rarely, today.
        while world.dice.chance(niche) {
            let from = if world.dice.chance(0.015) { world.dice.between(0.0, span) } else { -DAY };
            Agent::simple(&mut world.dice).run(world, host.address, &within(&hours(host), (from, span)));
        }
        let mut installed = Vec::new();
        for _ in 0..if host.noisy { world.dice.count(4, 30) } else { 0 } {
            let choice = world.dice.popular(catalogue.len());
            if installed.contains(&choice) {
                continue;
            }
            installed.push(choice);
            let own = world.dice.chance(0.3).then(|| Agent::desktop(&mut world.dice));
            let from = if world.dice.chance(0.3) { world.dice.between(0.0, span) } else { -DAY };
            let until = if world.dice.chance(0.3) { from.max(0.0) + world.dice.scale(HOUR, DAY) } else { span };
            let spans = if world.dice.chance(0.6) { &host.powered } else { &host.sessions };
            own.as_ref().unwrap_or(&catalogue[choice]).run(world, host.address, &within(spans, (from, until)));
        }
        if host.noisy {
            let apart = world.dice.scale(40.0, 600.0);
            for at in world.moments(&host.powered, apart) {
                world.look_up(host.address, at);
            }
        }
    }

    for server in [world.servers(), world.exposed.clone()].concat() {
        if world.dice.chance(0.4) {
            Agent::simple(&mut world.dice).run(world, server, &[(-DAY, span)]);
        }
    }
}
