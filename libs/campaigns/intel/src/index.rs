use std::{collections::BTreeSet, net::IpAddr, sync::Arc};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use spoor_records::Time;

use crate::Observable;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Indicator {
    pub observable: Observable,
    pub port: Option<u16>,
    pub expires: Option<Time>,
    /// In percent. 0 for one that its author gave as context, not for detection.
    pub confidence: u8,
    pub(crate) context: u32,
}

/// What a source says about a group of indicators.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Context {
    pub actors: Vec<String>,
    /// Operations, reports and malware.
    pub threats: Vec<String>,
}

/// One source's indicators, sorted so that a lookup is a binary search. Cheap to clone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Indicators {
    pub(crate) sorted: Arc<Vec<Indicator>>,
    contexts: Arc<Vec<Context>>,
    prefix_lengths: BTreeSet<u8>,
    /// Only complete ones are stored.
    #[serde(skip)]
    pub(crate) is_partial: bool,
}

impl Indicators {
    pub(crate) fn new(mut sorted: Vec<Indicator>, contexts: Vec<Context>) -> Self {
        sorted.sort_unstable_by(|a, b| a.observable.cmp(&b.observable));
        sorted.shrink_to_fit();
        let mut prefix_lengths = BTreeSet::new();
        for indicator in &sorted {
            if let Observable::Range(range) = indicator.observable {
                prefix_lengths.insert(range.prefix_len());
            }
        }
        Self { sorted: sorted.into(), contexts: contexts.into(), prefix_lengths, is_partial: false }
    }

    /// Whether the whole source was read, so that an indicator which is not here has been withdrawn.
    pub fn is_complete(&self) -> bool {
        !self.is_partial
    }

    pub fn len(&self) -> usize {
        self.sorted.len()
    }

    pub fn is_empty(&self) -> bool {
        self.sorted.is_empty()
    }

    pub fn context(&self, indicator: &Indicator) -> &Context {
        &self.contexts[indicator.context as usize]
    }

    /// The indicators in force at `now` that hold a peer's address, or one of its names or their parents.
    pub fn of_peer(&self, address: IpAddr, names: &[String], now: Time) -> Vec<&Indicator> {
        let ranges = self.prefix_lengths.iter().filter_map(|&length| IpNet::new(address, length).ok());
        let domains = names.iter().flat_map(|name| {
            std::iter::successors(Some(name.as_str()), |name| name.split_once('.').map(|(_, parent)| parent))
        });
        let keys = ranges.map(|range| Observable::Range(range.trunc()));
        keys.chain(domains.map(|name| Observable::Domain(name.into()))).flat_map(|key| self.find(key, now)).collect()
    }

    pub fn of_hash(&self, hash: &str, now: Time) -> Vec<&Indicator> {
        self.find(Observable::Hash(hash.into()), now).collect()
    }

    fn find(&self, key: Observable, now: Time) -> impl Iterator<Item = &Indicator> {
        let first = self.sorted.partition_point(|indicator| indicator.observable < key);
        let equal = self.sorted[first..].iter().take_while(move |indicator| indicator.observable == key);
        equal.filter(move |indicator| indicator.expires.is_none_or(|expires| now < expires))
    }
}
