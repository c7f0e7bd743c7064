//! Finds a host's name, owner and criticality.

use foldhash::HashMap;
use ipnet::IpNet;
use spoor_alerts::AffectedAsset;
use spoor_records::Host;
use spoor_settings::Asset;

#[derive(Default)]
pub(crate) struct AssetIndex {
    /// Within a range, entries for one site come before those for all.
    by_range: HashMap<IpNet, Vec<Asset>>,
}

impl AssetIndex {
    pub fn new(assets: Vec<Asset>) -> Self {
        let mut by_range = HashMap::<IpNet, Vec<Asset>>::default();
        for asset in assets {
            by_range.entry(asset.range.trunc()).or_default().push(asset);
        }
        for entries in by_range.values_mut() {
            entries.sort_by_key(|asset| asset.site.is_none());
        }
        Self { by_range }
    }

    /// The narrowest entry describes a host. Any entry protects it.
    pub fn describe(&self, host: Host) -> AffectedAsset {
        let entries = self.entries_for(host);
        let narrowest = entries.first();
        AffectedAsset {
            host,
            name: narrowest.map(|asset| asset.name.clone()).unwrap_or_default(),
            owner: narrowest.map(|asset| asset.owner.clone()).unwrap_or_default(),
            criticality: narrowest.map(|asset| asset.criticality).unwrap_or_default(),
            protected: entries.iter().any(|asset| asset.protected),
        }
    }

    /// Narrowest first.
    fn entries_for(&self, host: Host) -> Vec<&Asset> {
        let mut found = Vec::new();
        if self.by_range.is_empty() {
            return found;
        }
        for range in std::iter::successors(Some(IpNet::from(host.address)), IpNet::supernet) {
            let Some(entries) = self.by_range.get(&range) else { continue };
            found.extend(entries.iter().filter(|asset| asset.site.is_none_or(|site| site == host.site)));
        }
        found
    }
}
