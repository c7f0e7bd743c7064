//! LANL's Comprehensive, Multi-Source Cyber-Security Events (Kent, 2015): `flows.txt` and `redteam.txt`.
//!
//! Its computers have names such as `C1065` and no addresses, so each becomes the address of that number in
//! 10.0.0.0/8. Subnets therefore mean nothing there. Times are seconds from an unstated start, read as from 1970.

use std::{
    collections::BTreeMap,
    net::{IpAddr, Ipv4Addr},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use spoor_findings::Behaviour;
use spoor_records::{Count, Flow, Time};
use spoor_settings::private_ranges;
use spoor_simulator::truth::{Campaign, HostileEdge, Truth};

use super::table::{field, for_each_row};
use crate::{Case, FlowSink};

pub fn case(flows: &Path, red_team: &Path) -> Result<Case> {
    let (mut victims, mut edges, mut until) = (BTreeMap::<IpAddr, Time>::new(), Vec::new(), Time(0));
    // time, user@domain, source computer, destination computer
    for_each_row(red_team, |row| {
        let (time, client, server) = (time(field(row, 0)?)?, computer(field(row, 2)?)?, computer(field(row, 3)?)?);
        for host in [client, server] {
            victims.entry(host).and_modify(|since| *since = time.min(*since)).or_insert(time);
        }
        edges.push(HostileEdge { client, server, port: 445, behaviour: Behaviour::LateralMovement });
        until = until.max(time);
        Ok(())
    })?;
    ensure!(!victims.is_empty(), "{}: the file is empty", red_team.display());
    let campaign =
        Campaign { name: "red-team".to_owned(), stages: vec!["lateral-movement".to_owned()], victims, until, edges };
    let truth = Truth { internal: private_ranges(), clean_host_days: 0, ignore: Vec::new(), campaigns: vec![campaign] };
    let flows = flows.to_owned();
    Ok(Case::new("lanl".to_owned(), truth, move |sink| read_flows(&flows, sink)))
}

/// The file is in order of start, so a flow waits only until the starts have passed its end.
fn read_flows(path: &Path, sink: FlowSink) -> Result<()> {
    let (mut open, mut latest) = (BTreeMap::<Time, Vec<Flow>>::new(), Time(0));
    let mut release = |mut flows: Vec<Flow>| {
        flows.sort_by(Flow::event_order);
        sink(&flows)
    };
    // time, duration, source computer, source port, destination computer, destination port, protocol, packets, bytes
    for_each_row(path, |row| {
        let count = |index| anyhow::Ok(Count::from(field(row, index)?.parse().ok()));
        let flow = Flow {
            start: time(field(row, 0)?)?,
            duration_micros: count(1)?.get().map(|seconds| seconds.saturating_mul(1_000_000)).into(),
            src_ip: computer(field(row, 2)?)?,
            src_port: port(field(row, 3)?),
            dst_ip: computer(field(row, 4)?)?,
            dst_port: port(field(row, 5)?),
            proto: field(row, 6)?.parse().unwrap_or(0),
            src_packets: count(7)?,
            src_bytes: count(8)?,
            ..Flow::EMPTY
        };
        ensure!(flow.start >= latest, "the flows are not in order of time");
        latest = flow.start;
        while let Some(ended) = open.first_entry().filter(|entry| *entry.key() < latest) {
            release(ended.remove())?;
        }
        open.entry(flow.end()).or_default().push(flow);
        Ok(())
    })?;
    open.into_values().try_for_each(release)
}

fn time(text: &str) -> Result<Time> {
    Ok(Time(0).plus_seconds(text.parse().with_context(|| format!("{text:?} is not a number of seconds"))?))
}

fn computer(name: &str) -> Result<IpAddr> {
    let number =
        name.strip_prefix('C').and_then(|digits| digits.parse::<u32>().ok()).filter(|&number| number < 1 << 24);
    Ok(Ipv4Addr::from_bits(10 << 24 | number.with_context(|| format!("{name:?} is not a computer name like C1065"))?)
        .into())
}

/// Well-known ports are given as they are. The rest are renumbered, as in `N10451`, and go into the dynamic range.
fn port(text: &str) -> Option<u16> {
    match text.strip_prefix('N') {
        Some(digits) => Some(32_768 + (digits.parse::<u32>().ok()? % 32_768) as u16),
        None => text.parse().ok(),
    }
}
