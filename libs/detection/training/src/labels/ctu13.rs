//! The labels of CTU-13 (García, Grill, Stiborek and Zunino, 2014): Argus flows with a `Label` column.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    path::Path,
};

use anyhow::{Context, Result, ensure};
use ipnet::IpNet;
use spoor_records::Time;
use spoor_simulator::truth::{Campaign, Truth};

use super::table::{field, for_each_row};

/// The sources of `From-Botnet` flows are the victims, and those of `From-Normal` flows are clean. Their /16s are the
/// internal network. Its other hosts are the unlabelled background, and count neither way.
pub fn truth(path: &Path) -> Result<Truth> {
    let mut columns: Option<[usize; 4]> = None;
    let (mut victims, mut until) = (BTreeMap::<IpAddr, Time>::new(), Time(i64::MIN));
    let (mut normal, mut addresses) = (BTreeSet::new(), BTreeSet::new());
    for_each_row(path, |row| {
        let Some([start, source, target, label]) = columns else {
            let find = |name: &str| {
                row.iter().position(|own| own.eq_ignore_ascii_case(name)).with_context(|| format!("no {name} column"))
            };
            columns = Some([find("StartTime")?, find("SrcAddr")?, find("DstAddr")?, find("Label")?]);
            return Ok(());
        };
        addresses.extend(field(row, target)?.parse::<IpAddr>());
        // ARP and other rows below IP have no addresses.
        let Ok(source) = field(row, source)?.parse::<IpAddr>() else { return Ok(()) };
        addresses.insert(source);
        let label = field(row, label)?;
        if label.contains("From-Botnet") {
            let text = field(row, start)?;
            let time: Time = format!("{}Z", text.replace('/', "-"))
                .parse()
                .with_context(|| format!("{text:?} is not a time like 2011/08/10 09:46:53.047"))?;
            victims.entry(source).and_modify(|since| *since = time.min(*since)).or_insert(time);
            until = until.max(time);
        } else if label.contains("From-Normal") {
            normal.insert(source);
        }
        Ok(())
    })?;
    ensure!(!victims.is_empty(), "{}: no flow is labelled From-Botnet", path.display());

    let labelled = || victims.keys().chain(&normal).filter(|address| address.is_ipv4());
    let internal = IpNet::aggregate(
        &labelled().filter_map(|&address| IpNet::new(address, 16).ok()).map(|range| range.trunc()).collect(),
    );
    let is_background = |address: &IpAddr| {
        internal.iter().any(|range| range.contains(address))
            && !normal.contains(address)
            && !victims.contains_key(address)
    };
    let ignore = addresses.into_iter().filter(is_background).collect();
    let botnet = Campaign {
        name: "botnet".to_owned(),
        stages: vec!["command-and-control".to_owned()],
        victims,
        until,
        edges: Vec::new(),
    };
    Ok(Truth { internal, clean_host_days: 0, ignore, campaigns: vec![botnet] })
}
