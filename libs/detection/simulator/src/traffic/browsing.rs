//! People on the Internet: pages, uploads, calls and streams.

use crate::{
    connection::{Connection, Outcome},
    seconds::{DAY, HOUR},
    world::{Workstation, World},
};

/// The addresses behind the long tail of the web come from a few content networks and many small hosts.
struct Web {
    content_networks: Vec<u32>,
    tail: Vec<u32>,
}

pub(super) fn generate(world: &mut World) {
    let content_networks: Vec<u32> =
        (0..world.dice.count(10, 80)).map(|_| world.dice.public_address() & !0xff).collect();
    let mut tail = Vec::new();
    for _ in 0..20_000 {
        let in_network = world.dice.pick(&content_networks) | world.dice.count(1, 200) as u32;
        tail.push(if world.dice.chance(0.5) { in_network } else { world.dice.public_address() });
    }
    let web = Web { content_networks, tail };
    let (curiosity, drive_adoption) = (world.dice.scale(0.002, 0.1), world.dice.between(0.15, 0.8));
    let drive_size = world.dice.scale(2e4, 4e5);
    let partners: Vec<u32> = (0..world.dice.count(1, 20)).map(|_| world.dice.public_address()).collect();
    let partner_adoption = world.dice.sometimes(0.35, 0.03, 0.3);
    let request = world.dice.scale(1000.0, 10_000.0);

    for host in world.workstations.clone() {
        if host.noisy {
            pages(world, &host, &web);
            pastimes(world, &host, &web);
        } else {
            plain_visits(world, &host, &web, curiosity, request);
        }
        if world.dice.chance(drive_adoption) {
            cloud_drive(world, &host, drive_size);
        }
        if world.dice.chance(partner_adoption) {
            partner_transfers(world, &host, &partners);
        }
    }
}

/// Visits of a few requests to one site each.
fn plain_visits(world: &mut World, host: &Workstation, web: &Web, curiosity: f64, request: f64) {
    let favourite = world.dice.pick(&web.tail);
    let loyalty = world.dice.sometimes(0.3, 0.01, 0.3);
    for mut at in world.moments(&host.sessions, 1.3 * HOUR / host.activity) {
        let dice = &mut world.dice;
        let common = world.popular_sites[dice.popular(world.popular_sites.len())];
        let site = if dice.chance(curiosity) {
            dice.pick(&web.tail)
        } else if dice.chance(loyalty) {
            favourite
        } else {
            common
        };
        let port = [443, 443, 443, 443, 443, 80, 80, 8080][site as usize % 8];
        let (pace, requests) =
            (dice.scale(10.0, 70.0), if dice.chance(0.05) { dice.count(20, 90) } else { dice.count(1, 20) });
        for _ in 0..requests {
            let dice = &mut world.dice;
            let connection = Connection::tcp(host.address, site, port, at)
                .bytes(dice.around(request, 1.5).min(1e5), dice.around(2e5, 2.0));
            let seconds = dice.between(0.0, 60.0);
            at += if dice.chance(0.5) { dice.wait(pace) } else { dice.between(0.0, 2.0 * pace) };
            world.emit_outbound(connection.lasting(seconds));
        }
    }
}

/// Pages that each pull from many servers, and tabs that keep polling after they load.
fn pages(world: &mut World, host: &Workstation, web: &Web) {
    let eagerness = if world.dice.chance(0.2) { 0.1 } else { host.activity };
    let first_page = world.plan.is_tiny().then(|| world.dice.between(0.0, 600.0));
    for at in world.moments(&host.sessions, 1200.0 / eagerness).into_iter().chain(first_page) {
        for _ in 0..world.dice.count(1, 40) {
            let dice = &mut world.dice;
            let server = if dice.chance(0.2) {
                world.popular_sites[dice.popular(world.popular_sites.len())]
            } else {
                web.tail[dice.popular(web.tail.len())]
            };
            let (port, quic) = (if server % 7 == 0 { 80 } else { 443 }, dice.chance(0.1));
            let outcome = if dice.chance(0.015) { Outcome::Silent } else { Outcome::Answered };
            let (linger, polls) = (dice.scale(0.1, 300.0), dice.chance(0.015));
            let (period, jitter) =
                (dice.pick(&[5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 600.0]), dice.pick(&[0.0, 0.02, 0.3, 0.9]));
            let (size, spread) = (dice.around(2500.0, 0.9), dice.pick(&[0.03, 0.3, 0.8]));
            let starts: Vec<f64> = if polls {
                let until = at + dice.scale(5.0, 100.0) * period;
                world.ticks(&[(at, until)], period, jitter)
            } else {
                (0..dice.count(1, 6)).map(|_| at + dice.wait(4.0)).collect()
            };
            for start in starts {
                let dice = &mut world.dice;
                let open = if quic { Connection::udp } else { Connection::tcp };
                let connection = open(host.address, server, port, start)
                    .bytes(dice.around(size, spread), dice.around(if polls { 4000.0 } else { 15_000.0 }, 2.0 * spread));
                let seconds = dice.around(linger, 0.2);
                world.emit_outbound(connection.lasting(seconds).ending(outcome));
            }
        }
    }
}

/// The rare, heavy things: calls, streams, speed tests, package installs, uploads and web sockets.
fn pastimes(world: &mut World, host: &Workstation, web: &Web) {
    for at in world.moments(&host.sessions, 2.0 * HOUR) {
        let dice = &mut world.dice;
        let server = if dice.chance(0.5) { dice.pick(&web.content_networks) | 7 } else { dice.public_address() };
        let web_connection = Connection::tcp(host.address, server, 443, at);
        match dice.below(12) {
            0 | 1 => {
                let (seconds, odd) = (dice.scale(300.0, 6000.0), dice.odd_port());
                let call = Connection::udp(host.address, server, dice.pick(&[3478, 8801, 19_305, 443, odd, odd]), at);
                let call = call.bytes(seconds * dice.scale(3e3, 1e5), seconds * dice.scale(2e4, 2e5)).lasting(seconds);
                world.emit_outbound(call);
            }
            2 | 3 => {
                let (pace, size) = (dice.scale(1.0, 40.0), dice.scale(1e5, 2e6));
                let until = at + pace * dice.scale(20.0, 250.0);
                let (asked, seconds) = (dice.scale(3000.0, 60_000.0), dice.scale(0.2, 30.0));
                for start in world.moments(&[(at, until)], pace) {
                    let segment =
                        web_connection.at(start).bytes(world.dice.around(asked, 0.7), world.dice.around(size, 1.2));
                    world.emit_outbound(segment.lasting(seconds));
                }
            }
            4 if dice.chance(0.4) => speed_test(world, host, at),
            5 => {
                let upload =
                    web_connection.bytes(dice.scale(5e5, 3e7), dice.scale(1e4, 5e5)).lasting(dice.scale(5.0, 400.0));
                world.emit_outbound(upload);
            }
            6 => {
                // A web application that opens a connection for each small request, for a few minutes at most.
                let until = at + dice.scale(10.0, 300.0);
                let pace = (until - at) / dice.scale(20.0, 120.0);
                for start in world.moments(&[(at, until)], pace) {
                    let request =
                        web_connection.at(start).bytes(world.dice.around(1500.0, 0.4), world.dice.around(6000.0, 1.3));
                    world.emit_outbound(request.lasting(0.3));
                }
            }
            _ => {
                let seconds = dice.scale(600.0, 0.4 * DAY);
                let socket = web_connection
                    .bytes(seconds * dice.scale(1.0, 600.0), seconds * dice.scale(1.0, 3000.0))
                    .lasting(seconds);
                world.emit_outbound(socket);
            }
        }
    }
}

fn speed_test(world: &mut World, host: &Workstation, at: f64) {
    for candidate in 0..10 {
        let server = world.dice.public_address();
        for _ in 0..world.dice.count(1, if candidate == 0 { 14 } else { 6 }) {
            let dice = &mut world.dice;
            let volume = |dice: &mut crate::dice::Dice| {
                if candidate < 4 { dice.scale(1e4, if candidate == 0 { 6e7 } else { 3e6 }) } else { 2000.0 }
            };
            let stream = Connection::tcp(host.address, server, 8080, at + dice.between(0.0, 80.0))
                .bytes(volume(dice), volume(dice));
            world.emit_outbound(stream.lasting(15.0));
        }
    }
}

fn cloud_drive(world: &mut World, host: &Workstation, typical: f64) {
    let (size, apart) = (world.dice.around(typical, 0.5), world.dice.around(2.0 * HOUR, 0.5));
    let from = if world.dice.chance(0.1) { world.dice.between(0.0, world.plan.seconds) } else { 0.0 };
    for at in world.moments(&host.sessions, apart).into_iter().filter(|&at| at > from) {
        let dice = &mut world.dice;
        let sync = Connection::tcp(host.address, world.cloud_drive, 443, at)
            .bytes(dice.around(size, 1.4), dice.around(2.0 * size, 1.5));
        let seconds = dice.around(25.0, 1.0);
        world.emit_outbound(sync.lasting(seconds));
    }
}

/// Developers and designers move large files to the same few outside servers.
fn partner_transfers(world: &mut World, host: &Workstation, partners: &[u32]) {
    let apart = world.dice.scale(0.5 * HOUR, 6.0 * HOUR);
    for mut at in world.moments(&host.sessions, apart) {
        let server = partners[world.dice.popular(partners.len())];
        for _ in 0..world.dice.count(1, 6) {
            let dice = &mut world.dice;
            let transfer = Connection::tcp(host.address, server, [22, 22, 443, 21][partners[0] as usize % 4], at);
            let transfer = transfer
                .bytes(4000.0 + dice.sometimes(0.5, 1e7, 2e8), 4000.0 + dice.sometimes(0.3, 1e7, 2e8))
                .lasting(dice.scale(5.0, 60.0));
            at += dice.wait(20.0);
            world.emit_outbound(transfer);
        }
    }
}
