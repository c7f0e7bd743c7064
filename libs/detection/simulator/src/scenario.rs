//! What to simulate, and the result with its truth.

use std::{
    collections::{BTreeSet, HashMap},
    net::{IpAddr, Ipv4Addr},
};

use spoor_findings::Behaviour;
use spoor_records::{Flow, Time};
use spoor_settings::private_ranges;

use crate::{
    attack::{Plot, long_intrusion, random_campaigns},
    dice::Dice,
    enterprise::Enterprise,
    seconds::DAY,
    sensor::{Export, Record, Sensor},
    traffic,
    truth::{Campaign, Truth},
    world::{World, is_internal},
};

/// A Monday at midnight.
const EPOCH: Time = Time(1_767_571_200 * Time::MICROS_PER_SECOND);

#[derive(Clone, Debug)]
pub enum Scenario {
    /// An enterprise, sensors and campaigns all drawn at random, without the behaviours named.
    Random { left_out: Vec<Behaviour> },
    /// An ordinary office with one long, multi-stage intrusion.
    LongIntrusion { workstations: usize, days: f64, export: Export },
    /// An ordinary office with many campaigns of all kinds.
    MixedCampaigns { workstations: usize, days: f64, export: Export },
    /// An ordinary office with no intruder.
    Clean { workstations: usize, days: f64, export: Export },
    /// The same, where this share of the desktops has the noisy Internet life of a real one. It is for load tests.
    Busy { workstations: usize, days: f64, export: Export, noisy_share: f64 },
}

/// One record of an intruder's traffic.
#[derive(Clone, Copy, Debug)]
pub struct HostileFlow {
    pub flow: Flow,
    pub behaviour: Behaviour,
}

pub struct Simulation {
    pub truth: Truth,
    records: Vec<Record>,
    sensor: Sensor,
    epoch: Time,
}

impl Scenario {
    pub fn run(&self, seed: u64) -> Simulation {
        let mut dice = Dice::new(seed);
        let (plan, export) = match *self {
            Self::Random { .. } => (Enterprise::random(&mut dice), None),
            Self::LongIntrusion { workstations, days, export }
            | Self::MixedCampaigns { workstations, days, export }
            | Self::Clean { workstations, days, export } => {
                (Enterprise::office(workstations.max(1), days), Some(export))
            }
            Self::Busy { workstations, days, export, noisy_share } => {
                (Enterprise { noisy_share, ..Enterprise::office(workstations.max(1), days) }, Some(export))
            }
        };
        let mut world = World::new(dice, plan);
        traffic::generate(&mut world);
        let plots = match self {
            Self::Random { left_out } => random_campaigns(&mut world, left_out),
            Self::MixedCampaigns { .. } => random_campaigns(&mut world, &[]),
            Self::LongIntrusion { .. } => long_intrusion(&mut world),
            Self::Clean { .. } | Self::Busy { .. } => Vec::new(),
        };
        reassign_addresses(&mut world, &plots);

        let World { mut dice, plan, connections, .. } = world;
        let sensor = export.map_or_else(|| Sensor::random(&mut dice, &plan), Sensor::perfect);
        let records = sensor.observe(connections, &mut dice);
        let epoch = EPOCH.plus_seconds(plan.week_offset as i64);
        Simulation { truth: truth(&plots, &records, epoch), records, sensor, epoch }
    }
}

impl Simulation {
    /// In the order in which they end.
    pub fn flows(&self) -> impl ExactSizeIterator<Item = Flow> {
        self.records.iter().map(|record| self.sensor.flow(record, self.epoch))
    }

    /// The same flows, a few thousand at a time.
    pub fn in_slices<E>(&self, mut sink: impl FnMut(&[Flow]) -> Result<(), E>) -> Result<(), E> {
        let mut flows = self.flows();
        while flows.len() > 0 {
            sink(&flows.by_ref().take(2048).collect::<Vec<_>>())?;
        }
        Ok(())
    }

    /// In the same order. The source of each is the intruder's end.
    pub fn hostile_flows(&self) -> impl Iterator<Item = HostileFlow> {
        self.records.iter().filter_map(|record| {
            Some(HostileFlow { behaviour: record.connection.hostile?, flow: self.sensor.flow(record, self.epoch) })
        })
    }
}

/// Each night some clean desktops swap addresses, or get one that was never used.
fn reassign_addresses(world: &mut World, plots: &[Plot]) {
    let victims: BTreeSet<u32> =
        plots.iter().flat_map(|plot| plot.victims.iter().map(|&(address, _)| address)).collect();
    let mobile: Vec<u32> =
        world.workstations.iter().map(|host| host.address).filter(|address| !victims.contains(address)).collect();
    let (mut leases, mut by_day) = (HashMap::new(), Vec::new());
    for day in 0..=((world.plan.week_offset + world.plan.seconds) / DAY) as u32 {
        for &host in &mobile {
            if !world.dice.chance(world.plan.churn_per_day) {
                continue;
            }
            let other = if world.dice.chance(0.5) { world.dice.pick(&mobile) } else { host + ((2 + day) << 16) };
            let held = [other, host].map(|machine| leases.get(&machine).copied().unwrap_or(machine));
            leases.extend([(host, held[0]), (other, held[1])]);
        }
        by_day.push(leases.clone());
    }
    for connection in world.connections.iter_mut().filter(|_| !leases.is_empty()) {
        let Some(leases) = by_day.get(((connection.start + world.plan.week_offset) / DAY) as usize) else { continue };
        for end in [&mut connection.client, &mut connection.server] {
            *end = leases.get(end).copied().unwrap_or(*end);
        }
    }
}

fn truth(plots: &[Plot], records: &[Record], epoch: Time) -> Truth {
    let address = |bits: u32| IpAddr::from(Ipv4Addr::from_bits(bits));
    let time = |seconds: f64| epoch.plus_seconds(seconds.floor() as i64);
    let mut host_days: Vec<(u32, u32)> = records
        .iter()
        .map(|r| (r.connection.client, (r.connection.start / DAY) as u32))
        .filter(|&(host, _)| is_internal(host))
        .collect();
    host_days.sort_unstable();
    host_days.dedup();
    let victims: BTreeSet<u32> =
        plots.iter().flat_map(|plot| plot.victims.iter().map(|&(address, _)| address)).collect();
    let campaign = |plot: &Plot| Campaign {
        name: plot.name.clone(),
        stages: plot
            .behaviours
            .iter()
            .flat_map(|behaviour| behaviour.stages())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(|stage| stage.name().to_owned())
            .collect(),
        victims: plot.victims.iter().map(|&(victim, since)| (address(victim), time(since))).collect(),
        until: time(plot.until),
        edges: Vec::new(),
    };
    Truth {
        internal: private_ranges(),
        clean_host_days: host_days.iter().filter(|(host, _)| !victims.contains(host)).count() as u64,
        ignore: Vec::new(),
        campaigns: plots.iter().map(campaign).collect(),
    }
}
