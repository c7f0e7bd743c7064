//! The two stored lists of assets: that of the settings, and the uploaded one.

use spoor_api::{Page, PageQuery};
use spoor_records::Host;
use spoor_settings::Asset;

use super::Correlator;
use crate::{StoreError, asset_index::AssetIndex, paging};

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
    pub fn upload_assets(&mut self, assets: Vec<Asset>, actor: &str) -> Result<(), StoreError> {
        self.replace_assets(UPLOADED, assets, actor)
    }

    pub(super) fn set_configured_assets(&mut self, assets: Vec<Asset>) -> Result<(), StoreError> {
        self.replace_assets(CONFIGURED, assets, "settings")
    }

    pub(super) fn stored_assets(&self) -> Result<Vec<Asset>, StoreError> {
        let mut assets = self.stored_list(CONFIGURED)?;
        assets.extend(self.stored_list(UPLOADED)?);
        Ok(assets)
    }

    fn stored_list(&self, list: &str) -> Result<Vec<Asset>, StoreError> {
        Ok(self.database.note(list)?.unwrap_or_default())
    }

    fn replace_assets(&mut self, list: &str, assets: Vec<Asset>, actor: &str) -> Result<(), StoreError> {
        if self.stored_list(list)? == assets {
            return Ok(());
        }
        self.transact(|| {
            self.audit(actor, "assets", format!("replaced the {list} with {} entries", assets.len()))?;
            self.database.set_note(list, &assets)
        })?;
        let new_index = AssetIndex::new(self.stored_assets()?);
        let old_index = std::mem::replace(&mut self.assets, new_index);
        // Names and owners are looked up when a campaign is shown. These two are stored in its priority and requests.
        let has_changed = |host: &Host| {
            let old = old_index.describe(*host);
            let new = self.assets.describe(*host);
            old.criticality != new.criticality || old.protected != new.protected
        };
        self.transact(|| self.save_all(|campaign| campaign.hosts.iter().any(has_changed)))
    }
}
