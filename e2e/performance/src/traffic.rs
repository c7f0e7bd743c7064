//! Simulated tenants.

use std::{fs::File, io::BufWriter, net::IpAddr, path::Path};

use spoor_formats::logs::CsvWriter;
use spoor_records::{Flow, Time};
use spoor_simulator::{Export, Scenario, Simulation};

pub const AVERAGE_HOSTS: usize = 2400;

pub fn seed() -> u64 {
    crate::environment::setting("SPOOR_SEED", 2)
}

/// From six on a Monday morning. A noisy desktop makes some ten times the flows and edges of a plain one.
pub fn office(workstations: usize, noisy_share: f64, hours: f64, export: Export) -> Simulation {
    Scenario::Busy { workstations, days: hours / 24.0, export, noisy_share }.run(seed())
}

/// Exactly `count` flows: some are left out evenly, or else repeated as further connections.
pub fn resampled(simulation: &Simulation, count: usize) -> impl Iterator<Item = Flow> {
    let total = simulation.flows().len();
    simulation.flows().enumerate().flat_map(move |(index, flow)| {
        (0..(index + 1) * count / total - index * count / total).map(move |copy| reconnected(flow, copy))
    })
}

/// Several offices that each do the same at their own addresses, and share the Internet.
pub fn multiplied(flows: impl Iterator<Item = Flow>, copies: u32) -> impl Iterator<Item = Flow> {
    let moved = |address, copy: u32| match address {
        IpAddr::V4(v4) if v4.octets()[0] == 10 => IpAddr::V4((v4.to_bits() + (copy << 17)).into()),
        other => other,
    };
    flows.flat_map(move |flow| {
        (0..copies).map(move |copy| Flow { src_ip: moved(flow.src_ip, copy), dst_ip: moved(flow.dst_ip, copy), ..flow })
    })
}

/// The flows over and over, each time as new connections.
pub fn endless(flows: &[Flow]) -> impl Iterator<Item = Flow> {
    (1..).flat_map(move |round| flows.iter().map(move |&flow| reconnected(flow, round)))
}

/// The same traffic from another ephemeral port.
fn reconnected(mut flow: Flow, round: usize) -> Flow {
    let port = if flow.src_port >= flow.dst_port { &mut flow.src_port } else { &mut flow.dst_port };
    if let Some(port) = port.as_mut().filter(|port| round > 0 && **port > 1024) {
        *port = 0x8000 | port.wrapping_add((round * 7919) as u16);
    }
    flow
}

pub fn ending_at(flow: Flow, end: Time) -> Flow {
    Flow { start: Time(flow.start.0 + end.0 - flow.end().0), ..flow }
}

pub fn write_csv(path: &Path, flows: impl Iterator<Item = Flow>) {
    let mut writer = CsvWriter::new(BufWriter::with_capacity(1 << 20, File::create(path).unwrap())).unwrap();
    flows.for_each(|flow| writer.write(&flow).unwrap());
    writer.finish().unwrap();
}
