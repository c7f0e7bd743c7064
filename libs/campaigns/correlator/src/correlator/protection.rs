//! Keeps the addresses that each machine has had, so that a protected machine stays protected wherever it moves.

use rusqlite::params;
use spoor_records::{Host, Lease, Time};

use super::Correlator;
use crate::{StoreError, asset_index::AssetIndex};

/// For each machine, of protected addresses and of others.
const MAX_ADDRESSES: usize = 16;

impl Correlator {
    /// Leases may come in any order.
    pub(super) fn follow_lease(&self, time: Time, lease: &Lease) -> Result<(), StoreError> {
        let host = lease.host.to_string();
        self.database.execute(
            "INSERT INTO leases VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET time = max(time, excluded.time)",
            params![host, lease.machine, time.0, serde_json::to_string(&lease.host)?],
        )?;
        // Whoever protects this address from now on means its new holder.
        if !self.assets.lists_as_protected(lease.host) {
            let earlier_holders =
                "DELETE FROM leases WHERE host = ?1 AND time < (SELECT max(time) FROM leases WHERE host = ?1)";
            self.database.execute(earlier_holders, [&host])?;
        }
        for host in self.pass_on_protection(&self.assets, &lease.machine)? {
            self.withhold_requests_for(host)?;
        }
        self.forget_oldest_addresses(&lease.machine)
    }

    /// Tells a new index of every protected machine that has moved.
    pub(super) fn load_moves(&self, assets: &AssetIndex) -> Result<(), StoreError> {
        if assets.lists_any_as_protected() {
            let query = "SELECT json_quote(machine) FROM leases GROUP BY machine HAVING count(*) > 1";
            for machine in self.database.select::<String>(query, [])? {
                self.pass_on_protection(assets, &machine)?;
            }
        }
        Ok(())
    }

    /// Returns the addresses that are protected only because this machine was the last to have them. There may be
    /// several, since a machine can have two at once.
    fn pass_on_protection(&self, assets: &AssetIndex, machine: &str) -> Result<Vec<Host>, StoreError> {
        let (protected, others) = self.addresses_of(assets, machine)?;
        let origin = protected.first().copied();
        for host in &others {
            assets.set_origin(*host, origin);
        }
        Ok(if origin.is_some() { others } else { Vec::new() })
    }

    fn forget_oldest_addresses(&self, machine: &str) -> Result<(), StoreError> {
        let (protected, others) = self.addresses_of(&self.assets, machine)?;
        for host in protected.iter().skip(MAX_ADDRESSES).chain(others.iter().skip(MAX_ADDRESSES)) {
            self.database.execute("DELETE FROM leases WHERE host = ? AND machine = ?", [&host.to_string(), machine])?;
            self.assets.set_origin(*host, None);
        }
        Ok(())
    }

    /// Those that the list protects, and the others that no machine has had since. Each has the latest first.
    fn addresses_of(&self, assets: &AssetIndex, machine: &str) -> Result<(Vec<Host>, Vec<Host>), StoreError> {
        let query = "SELECT json_array(json(body), time = (SELECT max(time) FROM leases WHERE host = own.host))
                     FROM leases AS own WHERE machine = ? ORDER BY time DESC";
        let mut protected = Vec::new();
        let mut others = Vec::new();
        for (host, is_last_holder) in self.database.select::<(Host, u8)>(query, [machine])? {
            if assets.lists_as_protected(host) {
                protected.push(host);
            } else if is_last_holder == 1 {
                others.push(host);
            }
        }
        Ok((protected, others))
    }
}
