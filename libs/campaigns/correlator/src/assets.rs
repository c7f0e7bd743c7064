//! Names, owners and criticality of hosts.

use foldhash::HashMap;
use ipnet::IpNet;
use serde_json::json;
use spoor_alerts::AffectedAsset;
use spoor_files::{Row, Table, heading_key, line_of};
use spoor_records::Host;
use spoor_settings::{Asset, parse_range};
use spoor_text::by_name;

use crate::{Correlator, StoreError};

const MAX_ASSETS: usize = 200_000;
const CONFIGURED: &str = "configured assets";
const UPLOADED: &str = "uploaded assets";

#[derive(Default)]
pub(crate) struct Assets(HashMap<IpNet, Vec<Asset>>);

impl Assets {
    /// The narrowest entry describes a host. Any entry protects it.
    pub fn describe(&self, host: Host) -> AffectedAsset {
        let ranges = std::iter::successors(Some(IpNet::from(host.address)), IpNet::supernet);
        let entries = ranges.take_while(|_| !self.0.is_empty()).filter_map(|range| self.0.get(&range)).flatten();
        let entries: Vec<_> = entries.filter(|asset| asset.site.is_none_or(|site| site == host.site)).collect();
        let (name, owner, criticality) = entries
            .first()
            .map(|asset| (asset.name.clone(), asset.owner.clone(), asset.criticality))
            .unwrap_or_default();
        AffectedAsset { host, name, owner, criticality, protected: entries.iter().any(|asset| asset.protected) }
    }
}

impl Correlator {
    pub(crate) fn stored_assets(&self) -> Result<Assets, StoreError> {
        let mut assets = Assets::default();
        for asset in self.asset_list()? {
            assets.0.entry(asset.range.trunc()).or_default().push(asset);
        }
        assets.0.values_mut().for_each(|same_range| same_range.sort_by_key(|asset| asset.site.is_none()));
        Ok(assets)
    }

    /// Those in the settings, then those that were uploaded.
    pub fn asset_list(&self) -> Result<Vec<Asset>, StoreError> {
        let configured: Option<Vec<Asset>> = self.note(CONFIGURED)?;
        Ok(configured.into_iter().chain(self.note(UPLOADED)?).flatten().collect())
    }

    /// Replaces the uploaded list. Assets in the settings stay.
    pub fn upload_assets(&mut self, assets: Vec<Asset>, actor: &str) -> Result<(), StoreError> {
        self.replace_assets(UPLOADED, assets, actor)
    }

    pub(crate) fn set_configured_assets(&mut self, assets: Vec<Asset>) -> Result<(), StoreError> {
        self.replace_assets(CONFIGURED, assets, "settings")
    }

    fn replace_assets(&mut self, list: &str, assets: Vec<Asset>, actor: &str) -> Result<(), StoreError> {
        if self.note::<Vec<Asset>>(list)?.unwrap_or_default() == assets {
            return Ok(());
        }
        self.transact(|| {
            self.audit(actor, "assets", format!("replaced the {list} with {} entries", assets.len()))?;
            self.set_note(list, &assets)
        })?;
        let new = self.stored_assets()?;
        let old = std::mem::replace(&mut self.assets, new);
        // Names and owners are looked up whenever a campaign is shown. These two are stored in its priority and requests.
        let weight = |assets: &Assets, host: &Host| {
            let asset = assets.describe(*host);
            (asset.criticality, asset.protected)
        };
        let changed = |host: &Host| weight(&old, host) != weight(&self.assets, host);
        self.transact(|| self.settle_all(|campaign| campaign.hosts.iter().any(changed)))
    }
}

/// Reads a JSON array of assets, or a table with a header that has an address column.
pub fn parse_assets(bytes: &[u8]) -> Result<Vec<Asset>, String> {
    let (text, _, damaged) = encoding_rs::UTF_8.decode(bytes);
    if damaged {
        return Err("the asset list is not UTF-8; save it as \"CSV UTF-8\"".into());
    }
    let assets = match text.trim_start().starts_with('[') {
        true => serde_json::from_str(&text).map_err(|error| format!("the asset list is not valid: {error}"))?,
        false => table(&text)?,
    };
    if assets.len() > MAX_ASSETS { Err(format!("an asset list may have {MAX_ASSETS} entries")) } else { Ok(assets) }
}

fn field_of(heading: &str) -> Option<&'static str> {
    Some(match heading_key(heading).as_str() {
        "range" | "address" | "ip" | "ipaddress" | "cidr" => "range",
        "name" | "hostname" => "name",
        "owner" => "owner",
        "criticality" => "criticality",
        "protected" => "protected",
        "site" => "site",
        _ => return None,
    })
}

fn table(text: &str) -> Result<Vec<Asset>, String> {
    let Table { header, rows } =
        Table::find(text, MAX_ASSETS + 1, |row| row.iter().any(|cell| field_of(cell) == Some("range")))
            .ok_or("the asset list needs a header with a column named address, ip or range")?;
    let read =
        |row| asset(&header, row).map_err(|problem| format!("line {} of the asset list: {problem}", line_of(row)));
    rows.iter().map(read).collect()
}

fn asset(header: &Row, row: &Row) -> Result<Asset, String> {
    let mut asset = json!({});
    let cells = header.iter().zip(row).filter_map(|(heading, cell)| Some((field_of(heading)?, cell)));
    for (field, cell) in cells.filter(|(_, cell)| !cell.is_empty()) {
        let lower = cell.to_lowercase();
        let value = match field {
            "range" => parse_range(cell).map(|range| json!(range)),
            "site" => cell.parse::<u16>().map(|site| json!(site)).map_err(|error| error.to_string()),
            "criticality" => by_name::<spoor_settings::Criticality>(&lower.replace("medium", "normal"))
                .map(|criticality| json!(criticality))
                .map_err(|error| error.to_string()),
            "protected" => match lower.as_str() {
                "true" | "yes" | "y" | "1" | "x" => Ok(json!(true)),
                "false" | "no" | "n" | "0" => Ok(json!(false)),
                _ => Err("expected yes or no".into()),
            },
            _ => Ok(json!(format!("{cell:.200}"))),
        };
        asset[field] = value.map_err(|problem| format!("{field} is \"{cell:.80}\": {problem}"))?;
    }
    serde_json::from_value(asset).map_err(|_| "it has no address".into())
}
