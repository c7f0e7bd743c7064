//! Workstations and the servers inside: logons, file shares, business applications and housekeeping.

use crate::{
    connection::{Connection, Outcome},
    seconds::{DAY, HOUR},
    world::{Workstation, World},
};

/// A business application, and how its users use it.
struct Application {
    server: u32,
    port: u16,
    adoption: f64,
    minutes_apart: f64,
    sent: f64,
    received: f64,
    /// The chance that a request moves a large file.
    bulk: f64,
    from: f64,
}

pub(super) fn generate(world: &mut World) {
    let applications = applications(world);
    let chatty = world.dice.chance(0.6) || world.plan.core_only || world.plan.is_tiny();
    let roaming = if world.plan.core_only { world.dice.scale(0.05, 0.6) } else { 0.05 };
    for host in world.workstations.clone() {
        if let Some(controller) = world.controller(&host) {
            logons(world, &host, controller, chatty, roaming);
        }
        file_shares(world, &host);
        for application in &applications {
            use_application(world, &host, application);
        }
        if host.noisy || world.plan.is_tiny() {
            housekeeping(world, &host);
        }
    }
}

fn applications(world: &mut World) -> Vec<Application> {
    let mut applications = Vec::new();
    let bulk = world.dice.sometimes(0.55, 0.03, 0.5);
    let (servers, span) = (world.application_servers.clone(), world.plan.seconds);
    for &server in &servers {
        for _ in 0..world.dice.count(1, 5) {
            let dice = &mut world.dice;
            let odd = dice.odd_port();
            let port =
                dice.pick(&[443, 443, 80, 8080, 22, 22, 21, 1433, 5432, 25, 445, 9100, odd, odd, 32_768 + odd / 2]);
            applications.push(Application {
                server,
                port,
                adoption: dice.scale(0.02, 1.0),
                minutes_apart: dice.scale(60.0, 2500.0) * (servers.len() as f64 / 6.0).max(1.0),
                sent: dice.scale(300.0, 20_000.0),
                received: dice.scale(1000.0, 500_000.0),
                bulk: if matches!(port, 80 | 443 | 25) { 0.0 } else { bulk },
                from: if dice.chance(0.06) { dice.between(0.0, span) } else { 0.0 },
            });
        }
    }
    applications
}

fn use_application(world: &mut World, host: &Workstation, application: &Application) {
    if !world.dice.chance(application.adoption) {
        return;
    }
    let apart = world.dice.around(application.minutes_apart * 60.0, 0.7) / host.activity;
    for mut at in world.moments(&host.sessions, apart).into_iter().filter(|&at| at >= application.from) {
        for _ in 0..world.dice.count(1, 10) {
            let dice = &mut world.dice;
            let (mut sent, mut received) = (dice.around(application.sent, 1.2), dice.around(application.received, 1.5));
            if dice.chance(application.bulk) {
                *if dice.chance(0.5) { &mut sent } else { &mut received } += dice.scale(1e7, 3e8);
            }
            let connection =
                Connection::tcp(host.address, application.server, application.port, at).bytes(sent, received);
            let seconds = dice.around(8.0, 1.2);
            at += dice.wait(25.0);
            world.emit(connection.lasting(seconds));
        }
    }
}

/// Kerberos, LDAP, RPC and the policy share: at logon, and whenever policy is refreshed.
fn logons(world: &mut World, host: &Workstation, home: u32, chatty: bool, roaming: f64) {
    let mut moments: Vec<f64> = host.sessions.iter().map(|session| session.0).collect();
    if chatty {
        let period = if world.plan.is_tiny() { 900.0 } else { 6300.0 };
        moments.extend(world.ticks(&host.powered, period, 0.3));
    }
    for at in moments {
        let controllers = world.controllers.len();
        let controller =
            if world.dice.chance(roaming) { world.controllers[world.dice.popular(controllers)] } else { home };
        let ports: &[u16] = if chatty { &[389, 88, 445, 135, 49_667] } else { &[88] };
        for &port in ports {
            for _ in 0..world.dice.count(1, if matches!(port, 88 | 389) { 6 } else { 2 }) {
                let dice = &mut world.dice;
                let connection = Connection::tcp(host.address, controller, port, at + dice.wait(3.0));
                let seconds = if matches!(port, 88 | 389) { dice.around(0.1, 1.5) } else { dice.around(15.0, 1.2) };
                let connection = connection.bytes(dice.around(1200.0, 1.0), dice.around(1800.0, 1.0)).lasting(seconds);
                world.emit(connection);
            }
        }
        if chatty {
            world.emit(Connection::udp(host.address, controller, 389, at).bytes(200.0, 170.0));
            world.look_up(host.address, at);
        }
    }
}

fn file_shares(world: &mut World, host: &Workstation) {
    let servers = world.file_servers.clone();
    let Some(home) = world.dice.any(&servers) else { return };
    let apart = world.dice.around(3.0 * HOUR, 0.7) / host.activity;
    for at in world.moments(&host.sessions, apart) {
        let dice = &mut world.dice;
        let server = if dice.chance(0.85) { home } else { dice.pick(&servers) };
        // Now and then someone saves a large file.
        let sent = dice.around(30_000.0, 1.8) + dice.sometimes(0.003, 5e6, 1e8);
        let connection = Connection::tcp(host.address, server, 445, at).bytes(sent, dice.around(300_000.0, 2.0));
        let seconds = dice.around(120.0, 1.5).min(0.3 * DAY);
        if let Some(controller) = world.controller(host).filter(|_| world.dice.chance(0.5)) {
            world.emit(Connection::tcp(host.address, controller, 88, at - 0.2).bytes(1500.0, 1600.0));
        }
        world.emit(connection.lasting(seconds));
    }
}

/// Address leases, time, name broadcasts, and errors sent back for stray datagrams.
fn housekeeping(world: &mut World, host: &Workstation) {
    let (gateway, broadcast) = (host.address & !0xff | 1, host.address | 0xff);
    let lease = world.dice.pick(&[300.0, 1800.0, 43_200.0]);
    for at in world.ticks(&host.powered, lease, 0.002) {
        world
            .emit(Connection { client_port: 68, ..Connection::udp(host.address, gateway, 67, at) }.bytes(300.0, 300.0));
    }
    if world.dice.chance(0.6) {
        let announcements = world.ticks(&host.powered, 720.0, 0.005).into_iter().map(|at| (138, at));
        for (port, at) in announcements.chain(world.moments(&host.powered, HOUR).into_iter().map(|at| (137, at))) {
            let datagram = Connection { client_port: port, ..Connection::udp(host.address, broadcast, port, at) };
            world.emit(datagram.bytes(200.0, 0.0).ending(Outcome::Silent));
        }
    }
    for at in world.moments(&host.powered, 8.0 * HOUR) {
        let peer = if world.dice.chance(0.5) {
            world.resolver
        } else {
            host.address & !0xff | (100 + world.dice.below(8) as u32)
        };
        world.emit(Connection::ping(host.address, peer, at).bytes(300.0, 0.0).ending(Outcome::Silent));
    }

    // A time pool: many servers that nobody else uses, some of them dead.
    let pool = if world.dice.chance(0.5) { world.dice.count(3, 16) } else { 0 };
    let (fixed_port, reachable) = (world.dice.chance(0.5), world.dice.chance(0.85));
    for _ in 0..pool {
        let (server, period) =
            (world.dice.public_address(), world.dice.pick(&[64.0, 128.0, 256.0, 1024.0, 1024.0, 2048.0]));
        let from = world.dice.between(-0.5, 1.0) * world.plan.seconds;
        let window = (from, from + world.dice.scale(400.0, 2.0 * DAY));
        let outcome = if reachable && world.dice.chance(0.9) { Outcome::Answered } else { Outcome::Silent };
        for at in world.ticks(&crate::world::within(&host.powered, window), period, 0.03) {
            let query = Connection {
                client_port: if fixed_port { 123 } else { 0 },
                ..Connection::udp(host.address, server, 123, at)
            };
            world.emit(query.bytes(48.0, 48.0).ending(outcome));
        }
    }
}
