//! Near-duplicates, which must be hidden or held out together.

use std::collections::BTreeMap;

use crate::{
    Report,
    graph::tlsh::{self, Tlsh},
};

/// With fewer, an import hash is shared by everything that one compiler or packer makes.
const MIN_IMPORTS: usize = 11;

/// Divides reports into sets that are linked by a close TLSH, an ssdeep or an import table. The oldest set is first.
pub(crate) fn clusters(reports: &[&Report]) -> Vec<Vec<usize>> {
    let digests: Vec<_> = reports.iter().map(|report| Tlsh::parse(report.tlsh.as_ref()?)).collect();
    let import_hashes: Vec<Option<&String>> = (reports.iter())
        .map(|report| {
            let imports: usize = report.libraries.iter().map(|library| library.functions.len()).sum();
            report.import_hash.as_ref().filter(|_| imports >= MIN_IMPORTS)
        })
        .collect();
    let linked = |a: usize, b: usize| {
        digests[a].zip(digests[b]).is_some_and(|(a, b)| a.distance(&b, tlsh::SAME).is_some())
            || (import_hashes[a].is_some() && import_hashes[a] == import_hashes[b])
            || (reports[a].ssdeep.is_some() && reports[a].ssdeep == reports[b].ssdeep)
    };
    let (mut left, mut by_age): (Vec<usize>, _) = ((0..reports.len()).collect(), BTreeMap::new());
    while let Some(seed) = left.pop() {
        let (mut cluster, mut next) = (vec![seed], 0);
        while let Some(&sample) = cluster.get(next) {
            cluster.extend(left.extract_if(.., |other| linked(sample, *other)));
            next += 1;
        }
        cluster.sort_unstable();
        by_age.insert((cluster.iter().filter_map(|&sample| reports[sample].first_seen).min(), seed), cluster);
    }
    by_age.into_values().collect()
}
