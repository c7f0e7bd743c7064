//! The harmless things that no policy mentions: odd ports, retry storms, bursts of lookups and file sharing.

use crate::{
    connection::{Connection, Outcome},
    seconds::{DAY, HOUR},
    world::{Workstation, World, within},
};

pub(super) fn generate(world: &mut World) {
    let oddness = world.dice.scale(0.02, if world.plan.core_only { 30.0 } else { 0.5 });
    for host in world.workstations.clone() {
        odd_ports(world, &host, if host.noisy { 3.0 } else { oddness });
        if host.noisy {
            lookup_bursts(world, &host);
            retry_storms(world, &host);
            datagram_chatter(world, &host);
            if world.dice.chance(0.1) {
                busy_tab(world, &host);
            }
            if world.dice.chance(0.04) {
                file_sharing(world, &host);
            }
        }
    }
    if !world.plan.is_tiny() {
        line_of_business(world);
    }
}

/// A few connections to somebody's service on an unusual port.
fn odd_ports(world: &mut World, host: &Workstation, per_day: f64) {
    let apart = world.dice.around(9.0 * HOUR / per_day, 1.0);
    for mut at in world.moments(&host.sessions, apart) {
        let dice = &mut world.dice;
        let (odd, open) = (dice.odd_port(), if dice.chance(0.7) { Connection::tcp } else { Connection::udp });
        let visit = open(
            host.address,
            dice.public_address(),
            dice.pick(&[odd, odd, odd, odd, 8080, 8443, 22, 21, 993, 587, 445]),
            at,
        );
        let outcome =
            if dice.chance(0.25) { dice.pick(&[Outcome::Silent, Outcome::Refused]) } else { Outcome::Answered };
        let (pace, sent, received) = (dice.scale(0.5, 600.0), dice.scale(40.0, 2e4), dice.scale(40.0, 5e5));
        for _ in 0..if dice.chance(0.5) { 1 } else { dice.count(2, 10) } {
            let dice = &mut world.dice;
            let request =
                visit.at(at).bytes(dice.around(sent, 1.0), dice.around(received, 1.2)).lasting(dice.scale(0.05, 120.0));
            at += dice.wait(pace);
            world.emit(request.ending(outcome));
        }
    }
}

/// A browser resolves every link on a page, and a stub resolver retries hard when its server is away.
fn lookup_bursts(world: &mut World, host: &Workstation) {
    let apart = world.dice.scale(400.0, 6.0 * HOUR);
    for from in world.moments(&host.sessions, apart) {
        let (count, pace) = (world.dice.count(5, 500), world.dice.scale(0.05, 8.0));
        for at in world.moments(&[(from, from + count as f64 * pace)], pace) {
            world.look_up(host.address, at);
        }
    }
    for from in world.moments(&host.powered, 2.0 * DAY) {
        let dice = &mut world.dice;
        let query =
            Connection::udp(host.address, world.resolver, 53, from).bytes(dice.scale(40.0, 600.0), 0.0).lasting(3.0);
        let (until, pace, jitter) =
            (from + dice.scale(300.0, 3.0 * HOUR), dice.scale(3.0, 60.0), dice.pick(&[0.02, 0.5, 0.95]));
        for at in world.ticks(&[(from, until)], pace, jitter) {
            world.emit(query.at(at).ending(Outcome::Silent));
        }
    }
}

/// The link is down, or a firewall drops the web: every program on the machine tries again and again.
fn retry_storms(world: &mut World, host: &Workstation) {
    for from in world.moments(&host.powered, 1.5 * DAY) {
        let until = from + world.dice.scale(120.0, 4.0 * HOUR);
        for _ in 0..world.dice.count(1, 25) {
            let dice = &mut world.dice;
            let attempt = Connection::tcp(host.address, dice.public_address(), dice.pick(&[443, 443, 443, 80]), from)
                .lasting(3.0);
            let (pace, jitter) = (dice.scale(4.0, 900.0), dice.pick(&[0.02, 0.5, 0.95]));
            for at in world.ticks(&[(from, until)], pace, jitter).into_iter().take(200) {
                world.emit(attempt.at(at).ending(Outcome::Silent));
            }
        }
    }
}

/// Mesh VPNs, games, printers and telephones keep their NAT mappings open.
fn datagram_chatter(world: &mut World, host: &Workstation) {
    while world.dice.chance(0.25) {
        let dice = &mut world.dice;
        let (odd, outcome) = (dice.odd_port(), dice.pick(&[Outcome::Answered, Outcome::Answered, Outcome::Silent]));
        let probe = Connection::udp(
            host.address,
            dice.public_address(),
            dice.pick(&[odd, odd, 3478, 161, 5351, 1900, 5060]),
            0.0,
        );
        let probe = probe.bytes(dice.scale(30.0, 700.0), dice.scale(30.0, 700.0)).ending(outcome);
        let (from, period, jitter) =
            (dice.between(-1.0, 1.0) * world.plan.seconds, dice.scale(60.0, HOUR), dice.pick(&[0.01, 0.2, 0.9]));
        for at in world.ticks(&within(&host.powered, (from, from + 2.0 * DAY)), period, jitter) {
            world.emit(probe.at(at));
        }
    }
}

/// A dashboard or a web mail tab that polls fast for hours.
fn busy_tab(world: &mut World, host: &Workstation) {
    let dice = &mut world.dice;
    let poll = Connection::tcp(host.address, dice.public_address(), 443, 0.0).lasting(dice.scale(0.2, 20.0));
    let (from, period, jitter) =
        (dice.between(0.0, world.plan.seconds), dice.scale(15.0, 90.0), dice.pick(&[0.0, 0.02, 0.3]));
    let (sent, received) = (dice.scale(900.0, 6000.0), dice.scale(1000.0, 2e4));
    for at in world.ticks(&within(&host.sessions, (from, from + DAY)), period, jitter) {
        let poll = poll.at(at).bytes(world.dice.around(sent, 0.2), world.dice.around(received, 0.4));
        world.emit_outbound(poll);
    }
}

/// A torrent: very many peers, once or twice each, and real volume from those that answer.
fn file_sharing(world: &mut World, host: &Workstation) {
    let Some((from, _)) = world.dice.any(&host.sessions) else { return };
    let until = from.max(0.0) + world.dice.scale(0.3, 3.0) * HOUR;
    for at in world.moments(&[(from, until)], 8.0) {
        let dice = &mut world.dice;
        let (peer, port) = (dice.public_address(), dice.odd_port());
        let exchange = if dice.chance(0.6) {
            Connection::udp(host.address, peer, port, at).bytes(110.0, 300.0)
        } else {
            Connection::tcp(host.address, peer, port, at)
                .bytes(dice.scale(300.0, 3e6), dice.scale(300.0, 5e7))
                .lasting(dice.scale(2.0, 900.0))
        };
        let outcome = if dice.chance(0.55) { Outcome::Answered } else { Outcome::Silent };
        world.emit(exchange.ending(outcome));
    }
}

/// Old systems with their own ports: links that have always been there, and file transfers that open a port for each file.
fn line_of_business(world: &mut World) {
    let (servers, always) = (world.servers(), world.always());
    for _ in 0..world.dice.below(4) {
        let client = if world.dice.chance(0.5) { world.dice.pick(&servers) } else { world.new_server() };
        let dice = &mut world.dice;
        let (server, port) = (dice.pick(&servers), dice.odd_port());
        let (passive, pace, size) = (dice.chance(0.4), dice.scale(100.0, 2000.0), dice.scale(60.0, 1e5));
        for at in world.moments(&always, pace) {
            let dice = &mut world.dice;
            let port = if passive { 1024 + dice.below(4000) as u16 } else { port };
            let mut transfer =
                Connection::tcp(client, server, port, at).bytes(dice.around(size, 1.0), dice.around(size, 1.0));
            world.emit_seen(&mut transfer);
        }
    }
}
