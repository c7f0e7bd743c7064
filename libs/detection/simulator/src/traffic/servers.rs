//! What servers do on their own: replicate, back up, monitor, relay mail and answer the Internet.

use crate::{
    connection::{Connection, Outcome},
    seconds::{DAY, HOUR},
    world::World,
};

pub(super) fn generate(world: &mut World) {
    if world.plan.is_tiny() {
        return exposed_desktop(world);
    }
    replication(world);
    backups(world);
    if world.dice.chance(0.4) {
        monitoring(world);
    }
    for server in world.exposed.clone() {
        exposed_server(world, server);
    }
    if world.dice.chance(0.3) && !world.plan.core_only {
        recursion(world);
    }
}

fn replication(world: &mut World) {
    let (servers, always) = (world.servers(), world.always());
    for &server in &servers {
        for _ in 0..world.dice.count(1, if world.plan.core_only { 12 } else { 3 }) {
            let dice = &mut world.dice;
            let (peer, odd) = (dice.pick(&servers), dice.odd_port());
            let link = Connection::tcp(server, peer, dice.pick(&[445, 445, 135, 389, 1433, 22, 25, odd]), 0.0);
            let (period, jitter, size) =
                (dice.scale(900.0, 2.0 * DAY), dice.pick(&[0.01, 0.2, 0.95]), dice.scale(500.0, 1e5));
            for at in world.ticks(&always, period, jitter) {
                let exchange = link.at(at).bytes(world.dice.around(size, 0.8), world.dice.around(size, 0.8));
                world.emit(exchange.lasting(2.0));
            }
        }
    }
}

/// Nightly copies: of servers and some desktops to a backup server, and from there off site.
fn backups(world: &mut World) {
    let (vault, always) = (world.new_server(), world.always());
    let (odd, offsite) = (world.dice.odd_port(), world.dice.public_address());
    let port = world.dice.pick(&[445, 22, 873, odd]);
    let desktops = world.dice.sometimes(0.25, 0.05, 0.6);
    let mut sources = world.servers();
    sources.extend(world.workstations.iter().map(|host| host.address).filter(|_| world.dice.chance(desktops)));
    let mut jobs: Vec<Connection> =
        sources.into_iter().map(|source| Connection::tcp(source, vault, port, 0.0)).collect();
    if world.dice.chance(0.5) {
        jobs.push(Connection::tcp(vault, offsite, 443, 0.0));
    }
    for job in jobs {
        let (size, offset) = (world.dice.scale(2e7, 1e10), world.dice.between(0.0, DAY));
        for at in world.ticks(&always, DAY, 0.002) {
            let size = world.dice.around(size, 0.6);
            world.emit(job.at(at + offset).bytes(size, size / 300.0).lasting((size / 1e7).clamp(5.0, 3.0 * HOUR)));
        }
    }
}

fn monitoring(world: &mut World) {
    let (monitor, always) = (world.new_server(), world.always());
    let period = world.dice.pick(&[300.0, 600.0, 900.0]);
    for target in world.servers() {
        let check = match world.dice.below(3) {
            0 => Connection::ping(monitor, target, 0.0),
            1 => Connection::udp(monitor, target, 161, 0.0).bytes(90.0, 400.0),
            _ => Connection::tcp(monitor, target, world.dice.pick(&[22, 443, 5985]), 0.0).bytes(900.0, 2000.0),
        };
        let outcome = if world.dice.chance(0.1) { Outcome::Silent } else { Outcome::Answered };
        for at in world.ticks(&always, period, 0.01) {
            world.emit(check.at(at).ending(outcome));
        }
    }
}

/// A web or mail server. A mail server also delivers to strangers all day.
fn exposed_server(world: &mut World, server: u32) {
    let (always, mail) = (world.always(), world.dice.chance(0.35));
    let apart = world.dice.scale(40.0, 900.0);
    for at in world.moments(&always, apart) {
        let dice = &mut world.dice;
        let visit = Connection::tcp(dice.public_address(), server, if mail { 25 } else { 443 }, at)
            .bytes(dice.around(1500.0, 1.0), dice.around(2e4, 1.5));
        world.emit(visit.lasting(2.0));
    }
    let correspondents: Vec<u32> = (0..2000).map(|_| world.dice.public_address()).collect();
    for at in world.moments(&always, if mail { 3.0 * apart } else { 8.0 * HOUR }) {
        let dice = &mut world.dice;
        let peer = correspondents[dice.popular(if mail { correspondents.len() } else { 6 })];
        let outcome = if dice.chance(0.08) { Outcome::Silent } else { Outcome::Answered };
        let call = Connection::tcp(server, peer, if mail { 25 } else { 443 }, at)
            .bytes(dice.around(if mail { 3e4 } else { 900.0 }, 1.5), dice.around(3000.0, 1.0));
        world.emit(call.lasting(2.0).ending(outcome));
    }
}

/// The resolver asks authoritative servers itself.
fn recursion(world: &mut World) {
    let (always, resolver) = (world.always(), world.resolver);
    let authorities: Vec<u32> = (0..world.dice.count(1, 1500)).map(|_| world.dice.public_address()).collect();
    let apart = world.dice.scale(15.0, 120.0);
    for at in world.moments(&always, apart) {
        let (authority, answer) = (authorities[world.dice.popular(authorities.len())], world.dice.around(200.0, 0.6));
        world.emit(Connection::udp(resolver, authority, 53, at).bytes(55.0, answer));
    }
}

/// A desktop on a public address is probed all day, and its stray replies look like connections of its own.
fn exposed_desktop(world: &mut World) {
    if !world.dice.chance(0.3) {
        return;
    }
    let (host, always) = (world.workstations[0].address, world.always());
    for at in world.moments(&always, 300.0) {
        let dice = &mut world.dice;
        let (stranger, port) = (dice.public_address(), dice.odd_port());
        let noise = match dice.below(60) {
            0 => Connection::tcp(host, stranger, port, at).ending(Outcome::Silent),
            1 => Connection::udp(host, stranger, port, at).bytes(110.0, 110.0),
            2 => Connection::udp(host, stranger, port, at).bytes(600.0, 0.0).ending(Outcome::Silent),
            3..20 => Connection::tcp(stranger, host, 3389, at).bytes(900.0, 1200.0),
            _ => Connection::tcp(stranger, host, port, at).ending(Outcome::Silent),
        };
        world.emit(noise);
    }
}
