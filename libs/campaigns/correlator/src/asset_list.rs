//! Reads an uploaded list of assets.

use serde_json::json;
use spoor_files::{Row, Table, heading_key, line_of};
use spoor_settings::{Asset, parse_range};
use spoor_text::by_name;

const MAX_ASSETS: usize = 200_000;

/// Reads a JSON array of assets, or a table with a header that has an address column.
pub fn parse_assets(bytes: &[u8]) -> Result<Vec<Asset>, String> {
    let (text, _, damaged) = encoding_rs::UTF_8.decode(bytes);
    if damaged {
        return Err("the asset list is not UTF-8; save it as \"CSV UTF-8\"".into());
    }
    let assets = if text.trim_start().starts_with('[') {
        serde_json::from_str(&text).map_err(|error| format!("the asset list is not valid: {error}"))?
    } else {
        table(&text)?
    };
    if assets.len() > MAX_ASSETS {
        return Err(format!("an asset list may have {MAX_ASSETS} entries"));
    }
    Ok(assets)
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
