//! Keeps the addresses that each machine has had. A protected machine stays protected wherever it moves, and whoever
//! gets a victim's address is not isolated in its place.

use foldhash::HashSet;
use rusqlite::params;
use spoor_api::RequestState;
use spoor_records::{Host, Lease, Time};
use spoor_settings::ContainmentAction;

use super::{Correlator, requests::POLICY_ACTOR};
use crate::{StoreError, asset_index::AssetIndex, campaign::Campaign, policy};

/// For each machine, of protected addresses and of others.
const MAX_ADDRESSES: usize = 16;
/// For how long an address's earlier holders are remembered.
const SUPERSEDED_SECONDS: i64 = 2 * policy::OPEN_SECONDS;

impl Correlator {
    /// Leases may come in any order.
    pub(super) fn follow_lease(&self, time: Time, lease: &Lease) -> Result<(), StoreError> {
        let host = lease.host.to_string();
        self.database.execute(
            "INSERT INTO leases VALUES (?1, ?2, ?3, ?3, 0, ?4)
             ON CONFLICT DO UPDATE SET since = min(since, ?3), time = max(time, ?3), superseded = 0",
            params![host, lease.machine, time.0, serde_json::to_string(&lease.host)?],
        )?;
        if !self.assets.lists_as_protected(lease.host) {
            self.supersede_earlier_holders(&host, time)?;
        }
        for moved_to in self.pass_on_protection(&self.assets, &lease.machine)? {
            for mut request in self.unsent_requests_for(moved_to)? {
                if self.obstacle_to(&request) == Some(RequestState::Protected) {
                    self.change_request(&mut request, RequestState::Protected, POLICY_ACTOR)?;
                }
            }
        }
        for mut request in self.unsent_requests_for(lease.host)? {
            let is_isolation = request.action == ContainmentAction::IsolateHost && request.site == lease.host.site;
            if is_isolation && self.has_changed_hands(lease.host, &request.campaign)? {
                self.change_request(&mut request, RequestState::Cancelled, POLICY_ACTOR)?;
            }
        }
        self.forget_oldest_addresses(&lease.machine)
    }

    /// The addresses of a campaign's victims that other machines have now.
    pub(super) fn reassigned_addresses(&self, campaign: &Campaign) -> Result<HashSet<Host>, StoreError> {
        let mut reassigned = HashSet::default();
        for host in &campaign.hosts {
            if self.has_changed_hands(*host, &campaign.id)? {
                reassigned.insert(*host);
            }
        }
        Ok(reassigned)
    }

    /// Whether one machine had the address at the campaign's last finding on it, and another has come to it since.
    /// It is not so if the victim itself came to the address, and brought its findings.
    fn has_changed_hands(&self, host: Host, campaign: &str) -> Result<bool, StoreError> {
        let query = "SELECT EXISTS (
                         SELECT 1 FROM (SELECT since FROM leases WHERE host = ?1 ORDER BY time DESC LIMIT 1) AS holder
                         WHERE (SELECT max(time) FROM findings WHERE host = ?1 AND +campaign = ?2
                                HAVING count(moved_to) = 0)
                             BETWEEN (SELECT min(since) FROM leases WHERE host = ?1) AND holder.since - 1)";
        Ok(self.database.number(query, [&host.to_string(), campaign])? == 1)
    }

    /// Whether a campaign's findings on this host came there with the machine, from an earlier address of its own.
    pub(super) fn brought_findings(&self, machine: &str, host: Host, campaign: &str) -> Result<bool, StoreError> {
        let query = "SELECT EXISTS (
                         SELECT 1 FROM findings INDEXED BY findings_by_victim CROSS JOIN leases
                         WHERE findings.host = ? AND campaign = ? AND moved_to IS NOT NULL AND machine = ?
                         AND leases.body ->> 'address' = findings.body ->> '$.host.address'
                         AND leases.body ->> 'site' = findings.body ->> '$.host.site')";
        Ok(self.database.number(query, [&host.to_string(), campaign, machine])? == 1)
    }

    /// Whoever protects this address from now on means its new holder.
    fn supersede_earlier_holders(&self, host: &str, time: Time) -> Result<(), StoreError> {
        let supersede = "UPDATE leases SET superseded = 1
                         WHERE host = ?1 AND NOT superseded AND time < (SELECT max(time) FROM leases WHERE host = ?1)";
        self.database.execute(supersede, [host])?;
        let forget = "DELETE FROM leases WHERE host = ? AND superseded AND time < ?";
        self.database.execute(forget, params![host, time.plus_seconds(-SUPERSEDED_SECONDS).0])?;
        Ok(())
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
                     FROM leases AS own WHERE machine = ? AND NOT superseded ORDER BY time DESC";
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
