//! The two stored lists of assets: that of the settings, and the uploaded one.

use std::net::IpAddr;

use spoor_api::{AssetsUploaded, Page, PageQuery};
use spoor_records::Host;
use spoor_settings::Asset;

use super::Correlator;
use crate::{AssetList, StoreError, asset_index::AssetIndex, campaign::Campaign, paging};

const CONFIGURED: &str = "configured assets";
const UPLOADED: &str = "uploaded assets";

impl Correlator {
    /// Those in the settings, then those that were uploaded.
    pub fn assets(&self, query: &PageQuery) -> Result<Page<Asset>, StoreError> {
        let first: usize = paging::cursor(query)?.unwrap_or(0);
        let size = paging::size(query)?;
        let assets = self.stored_assets()?.into_iter().skip(first).take(size as usize + 1).collect();
        Ok(paging::page(assets, size, |_| (first + size as usize).to_string()))
    }

    /// Replaces the uploaded list. Assets in the settings stay.
    pub fn upload_assets(&mut self, list: AssetList, actor: &str) -> Result<AssetsUploaded, StoreError> {
        let protected = list.assets.iter().filter(|asset| asset.protected).count();
        let uploaded = AssetsUploaded { assets: list.assets.len(), protected, ignored_columns: list.ignored_columns };
        if self.stored_list(UPLOADED)? != list.assets {
            self.store_list(UPLOADED, &list.assets, actor)?;
            self.reindex_assets()?;
        }
        Ok(uploaded)
    }

    /// Takes the assets and the protected users from the settings.
    pub(super) fn apply_asset_settings(&mut self) -> Result<(), StoreError> {
        self.assets.set_protected_users(&self.settings.containment.protected_users);
        if self.stored_list(CONFIGURED)? != self.settings.assets {
            self.store_list(CONFIGURED, &self.settings.assets, "settings")?;
            self.reindex_assets()?;
        }
        Ok(())
    }

    pub(super) fn load_asset_index(&self) -> Result<AssetIndex, StoreError> {
        let mut index = AssetIndex::new(self.stored_assets()?);
        index.set_protected_users(&self.settings.containment.protected_users);
        self.load_moves(&index)?;
        Ok(index)
    }

    fn stored_assets(&self) -> Result<Vec<Asset>, StoreError> {
        let mut assets = self.stored_list(CONFIGURED)?;
        assets.extend(self.stored_list(UPLOADED)?);
        Ok(assets)
    }

    fn stored_list(&self, list: &str) -> Result<Vec<Asset>, StoreError> {
        Ok(self.database.note(list)?.unwrap_or_default())
    }

    fn store_list(&self, list: &str, assets: &[Asset], actor: &str) -> Result<(), StoreError> {
        self.transact(|| {
            self.audit(actor, "assets", format!("replaced the {list} with {} entries", assets.len()))?;
            self.database.set_note(list, &assets)
        })
    }

    fn reindex_assets(&mut self) -> Result<(), StoreError> {
        let new_index = self.load_asset_index()?;
        let old_index = std::mem::replace(&mut self.assets, new_index);
        // Names and owners are looked up when a campaign is shown. These two are stored in its priority and requests.
        let host_has_changed = |host: &Host| {
            let old = old_index.describe(*host);
            let new = self.assets.describe(*host);
            old.criticality != new.criticality || old.protected != new.protected
        };
        let peer_has_changed = |peer: &IpAddr| old_index.protects_address(*peer) != self.assets.protects_address(*peer);
        let is_affected = |campaign: &Campaign| {
            campaign.hosts.iter().any(host_has_changed) || campaign.peers_to_block().iter().any(peer_has_changed)
        };
        self.transact(|| self.save_all(is_affected))
    }
}
