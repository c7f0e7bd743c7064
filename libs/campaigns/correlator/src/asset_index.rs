//! Finds a host's name, owner and criticality, and says what must never be contained.

use std::{cell::RefCell, net::IpAddr};

use foldhash::{HashMap, HashSet};
use ipnet::IpNet;
use spoor_alerts::AffectedAsset;
use spoor_records::Host;
use spoor_settings::Asset;

#[derive(Default)]
pub(crate) struct AssetIndex {
    /// Within a range, entries for one site come before those for all.
    by_range: HashMap<IpNet, Vec<Asset>>,
    protected_accounts: HashSet<String>,
    /// By address and then site: the protected host that the machine there used to be.
    moved: RefCell<HashMap<IpAddr, HashMap<u16, Host>>>,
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
        Self { by_range, ..Self::default() }
    }

    pub fn set_protected_users(&mut self, users: &[String]) {
        self.protected_accounts = users.iter().map(|user| account_name(user)).collect();
    }

    /// The narrowest entry describes a host. Any entry protects it. A protected machine that has moved keeps the
    /// entries of the address that it came from.
    pub fn describe(&self, host: Host) -> AffectedAsset {
        let listed_as = self.moved.borrow().get(&host.address).and_then(|sites| sites.get(&host.site).copied());
        let entries = self.entries_for(listed_as.unwrap_or(host));
        let narrowest = entries.first();
        AffectedAsset {
            host,
            name: narrowest.map(|asset| asset.name.clone()).unwrap_or_default(),
            owner: narrowest.map(|asset| asset.owner.clone()).unwrap_or_default(),
            criticality: narrowest.map(|asset| asset.criticality).unwrap_or_default(),
            protected: entries.iter().any(|asset| asset.protected),
        }
    }

    pub fn protects(&self, host: Host) -> bool {
        let has_moved_here = self.moved.borrow().get(&host.address).is_some_and(|sites| sites.contains_key(&host.site));
        has_moved_here || self.lists_as_protected(host)
    }

    /// An address is blocked at every site, so protection at any one of them forbids it.
    pub fn protects_address(&self, address: IpAddr) -> bool {
        self.moved.borrow().contains_key(&address) || self.entries_at_any_site(address).any(|asset| asset.protected)
    }

    pub fn protects_user(&self, user: &str) -> bool {
        self.protected_accounts.contains(&account_name(user))
    }

    pub fn protects_any_user(&self) -> bool {
        !self.protected_accounts.is_empty()
    }

    /// By the list alone, whichever machine has the address.
    pub fn lists_as_protected(&self, host: Host) -> bool {
        self.entries_for(host).iter().any(|asset| asset.protected)
    }

    pub fn lists_any_as_protected(&self) -> bool {
        self.by_range.values().flatten().any(|asset| asset.protected)
    }

    /// Notes which protected host the machine at `host` used to be, if any.
    pub fn set_origin(&self, host: Host, origin: Option<Host>) {
        let mut moved = self.moved.borrow_mut();
        let sites = moved.entry(host.address).or_default();
        match origin {
            Some(origin) => sites.insert(host.site, origin),
            None => sites.remove(&host.site),
        };
        if sites.is_empty() {
            moved.remove(&host.address);
        }
    }

    /// Narrowest first.
    fn entries_for(&self, host: Host) -> Vec<&Asset> {
        self.entries_at_any_site(host.address).filter(|asset| asset.site.is_none_or(|site| site == host.site)).collect()
    }

    fn entries_at_any_site(&self, address: IpAddr) -> impl Iterator<Item = &Asset> {
        let narrowest = if self.by_range.is_empty() { None } else { Some(IpNet::from(address)) };
        std::iter::successors(narrowest, IpNet::supernet).filter_map(|range| self.by_range.get(&range)).flatten()
    }
}

/// `CORP\ada` and `ada@corp.example` are one account, and sources differ in which they write.
fn account_name(user: &str) -> String {
    let user = user.rsplit_once(['\\', '/']).map_or(user, |(_domain, name)| name);
    let user = user.split_once('@').map_or(user, |(name, _domain)| name);
    user.trim().to_lowercase()
}
