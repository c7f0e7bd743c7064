//! People and tools that legitimately reach other machines on administrative ports.

use crate::{
    connection::{Connection, Outcome},
    seconds::{DAY, HOUR},
    world::World,
};

pub(super) fn generate(world: &mut World) {
    if world.plan.is_tiny() {
        return household(world);
    }
    if world.dice.chance(0.7) {
        help_desk(world);
    }
    if world.dice.chance(0.6) {
        scanner(world);
    }
    if world.dice.chance(0.35) {
        deployments(world);
    }
    administrators(world);
    neighbours(world);
    if world.plan.core_only {
        strays(world);
    }
}

/// The size and length of a remote session. Intruders use the same tools, so they draw from the same sessions.
pub(crate) fn remote_session(world: &mut World, client: u32, server: u32, at: f64) -> Vec<Connection> {
    let dice = &mut world.dice;
    let open = |port, delay: f64| Connection::tcp(client, server, port, at + delay);
    if world.plan.core_only {
        let ports: &[u16] = dice.pick(&[&[445][..], &[445], &[445], &[445], &[445], &[445, 139], &[135, 445, 49_155]]);
        let records = if dice.chance(0.6) { 1 } else { dice.count(2, 12) };
        let record = |n: usize| {
            open(ports[n % ports.len()], dice.wait(10.0)).bytes(dice.around(400.0, 1.1), dice.around(400.0, 1.1))
        };
        return (0..records).map(record).collect();
    }
    let (sent, received, seconds) = (dice.scale(3e4, 5e6), dice.scale(1e4, 6e7), dice.scale(30.0, 3000.0));
    match dice.below(8) {
        0..=2 => vec![open(3389, 0.0).bytes(sent, received).lasting(seconds)],
        3 | 4 => vec![open(445, 0.0).bytes(sent, received).lasting(seconds)],
        5 => vec![open(22, 0.0).bytes(sent / 10.0, received / 30.0).lasting(seconds)],
        6 => (0..dice.count(2, 10))
            .map(|n| open(5985, n as f64).bytes(dice.around(5000.0, 1.0), dice.around(3000.0, 1.0)).lasting(1.5))
            .collect(),
        _ => {
            let mut calls = vec![
                open(445, 0.0).bytes(sent, 9000.0).lasting(seconds / 10.0),
                open(135, 2.0).bytes(600.0, 500.0).lasting(40.0),
            ];
            calls.push(open(49_700, 2.2).bytes(dice.around(8000.0, 1.0), dice.around(8000.0, 1.5)).lasting(40.0));
            calls.extend(
                (0..dice.count(1, 20)).map(|_| open(445, dice.wait(100.0)).bytes(dice.around(600.0, 1.0), 1200.0)),
            );
            calls
        }
    }
}

fn visit(world: &mut World, client: u32, server: u32, at: f64) {
    if let Some(&controller) = world.controllers.first().filter(|_| world.dice.chance(0.5)) {
        world.emit(Connection::tcp(client, controller, 88, at - 0.3).bytes(1500.0, 1600.0));
    }
    // People reconnect, and scripts do so many times.
    let (mut at, pace) = (at, world.dice.scale(20.0, 900.0));
    for _ in 0..if world.dice.chance(0.65) { 1 } else { world.dice.count(2, 6) } {
        for mut connection in remote_session(world, client, server, at) {
            if connection.end() < world.plan.seconds && connection.start >= 0.0 {
                world.emit_seen(&mut connection);
            }
        }
        at += world.dice.wait(pace);
    }
}

/// In a small office, somebody opens the share on the next desk.
fn household(world: &mut World) {
    for host in world.workstations.clone() {
        let apart = world.dice.scale(0.05, 3.0) * DAY;
        for at in world.moments(&host.sessions, apart) {
            let target = world.any_workstation();
            visit(world, host.address, target, at);
        }
    }
}

/// A few technicians, each on a few desktops a day.
fn help_desk(world: &mut World) {
    for _ in 0..world.dice.count(1, 4) {
        let technician = world.workstations[world.dice.below(world.plan.workstations)].clone();
        // Some work from a console that does nothing else.
        let address = if world.dice.chance(0.5) { technician.address } else { world.new_server() };
        let apart = world.dice.scale(1.0, 6.0) * HOUR;
        for at in world.moments(&technician.sessions, apart) {
            let target = world.any_workstation();
            visit(world, address, target, at);
        }
    }
}

/// A vulnerability scanner on a schedule, from a machine that does little else.
fn scanner(world: &mut World) {
    let (scanner, period) = (world.new_server(), world.dice.pick(&[1.0, 1.0, 2.0, 3.0, 7.0]) * DAY);
    let ports = &[445, 22, 3389, 80, 443, 135, 5985][..world.dice.count(1, 7)];
    let (coverage, answers, pace) =
        (world.dice.scale(0.15, 1.0), world.dice.between(0.2, 1.2), world.dice.scale(0.3, 15.0));
    let (size, same_targets) = (world.dice.scale(40.0, 3000.0), world.dice.chance(0.5));
    let targets: Vec<u32> = world.workstations.iter().map(|host| host.address).chain(world.servers()).collect();
    let mut round = world.dice.between(0.0, period.min(DAY));
    while round < world.plan.seconds {
        let mut at = round;
        for (index, &target) in targets.iter().enumerate().take(400) {
            if if same_targets { index as f64 > coverage * targets.len() as f64 } else { !world.dice.chance(coverage) }
            {
                continue;
            }
            let one = [world.dice.pick(ports)];
            for &port in if same_targets { ports } else { &one[..] } {
                let dice = &mut world.dice;
                at += dice.wait(pace);
                let outcome = if dice.chance(answers) {
                    Outcome::Answered
                } else {
                    dice.pick(&[Outcome::Silent, Outcome::Refused])
                };
                let probe = Connection::tcp(scanner, target, port, at)
                    .bytes(dice.around(size, 0.4), dice.around(size, 0.6))
                    .lasting(dice.between(0.0, 3.0));
                world.emit(probe.ending(outcome));
            }
        }
        round += period;
    }
}

/// A management server that polls every machine, and now and then pushes a package to many.
fn deployments(world: &mut World) {
    let server = world.dice.pick(&world.application_servers);
    let always = world.always();
    for host in world.workstations.clone() {
        for at in world.moments(&host.powered, 0.7 * DAY) {
            world.emit(Connection::tcp(server, host.address, 135, at).bytes(600.0, 500.0));
            world.emit(Connection::tcp(server, host.address, 49_700, at + 0.3).bytes(4000.0, 30_000.0).lasting(5.0));
        }
        for at in world.ticks(&host.powered, 3.0 * HOUR, 0.1) {
            world.emit(Connection::tcp(host.address, server, 443, at).bytes(2000.0, 900.0));
        }
    }
    for start in world.moments(&always, 4.0 * DAY) {
        let (size, share, length) =
            (world.dice.scale(1e6, 2e8), world.dice.scale(0.05, 1.0), world.dice.scale(600.0, DAY));
        for _ in 0..(share * world.plan.workstations as f64) as usize {
            let (target, at) = (world.any_workstation(), start + world.dice.between(0.0, length));
            world.emit(Connection::tcp(server, target, 445, at).bytes(size, 2e4).lasting(60.0));
        }
    }
}

/// Administrators reach servers, some through a jump host.
fn administrators(world: &mut World) {
    let (servers, jump) = (world.servers(), world.dice.chance(0.4).then(|| world.new_server()));
    for _ in 0..world.dice.count(1, 2 + world.plan.workstations / 60) {
        let administrator = world.workstations[world.dice.below(world.plan.workstations)].clone();
        let apart = world.dice.scale(1.0, 12.0) * HOUR;
        for at in world.moments(&administrator.sessions, apart) {
            let target = servers[world.dice.popular(servers.len())];
            if let Some(jump) = jump {
                visit(world, administrator.address, jump, at - 60.0);
            }
            visit(world, jump.unwrap_or(administrator.address), target, at);
        }
    }
}

/// Colleagues who open each other's shares and printers, and servers that call a client back.
fn neighbours(world: &mut World) {
    let per_host_day = world.dice.sometimes(if world.plan.core_only { 1.0 } else { 0.5 }, 0.001, 0.02);
    let hosts = world.workstations.clone();
    let hubs: Vec<u32> = (0..1 + hosts.len() / 40).map(|_| world.any_workstation()).collect();
    for (index, host) in hosts.iter().enumerate() {
        let apart = 9.0 * HOUR / world.dice.around(per_host_day.max(1e-9), 1.0);
        for at in world.moments(&host.sessions, apart) {
            let nearby = hosts[(index + 1 + world.dice.below(8)) % hosts.len()].address;
            let (hub, anyone) = (world.dice.pick(&hubs), world.any_workstation());
            let target = world.dice.pick(&[nearby, nearby, hub, hub, anyone]);
            visit(world, host.address, target, at);
        }
    }
    let always = world.always();
    for server in world.servers() {
        let apart = DAY / world.dice.sometimes(0.3, 0.02, 1.0).max(1e-9);
        for at in world.moments(&always, apart) {
            let client = world.any_workstation();
            world.emit(Connection::tcp(server, client, 445, at).bytes(300.0, 200.0));
        }
    }
}

/// A large network has machines that are seen once, and connections to machines that are never seen again.
fn strays(world: &mut World) {
    let count = (world.connections.len() as f64 * world.dice.scale(0.003, 0.08)) as usize;
    for _ in 0..count {
        let Some(mut stray) = world.dice.any(&world.connections) else { return };
        let end = if world.dice.chance(0.5) { &mut stray.client } else { &mut stray.server };
        for _ in 0..world.dice.count(1, 2) {
            *end ^= 1 << world.dice.below(31);
        }
        stray.start += world.dice.between(0.0, 1.0);
        world.connections.push(stray);
    }
}
