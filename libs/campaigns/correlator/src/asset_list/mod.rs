//! Reads an uploaded list of assets. What it cannot understand it refuses, since a misread row may be a protected one.

mod cells;
mod headings;
mod short_rows;

use ipnet::IpNet;
use spoor_files::{Row, Table, line_of};
use spoor_settings::{Asset, parse_range};

use self::{
    headings::{Columns, is_header},
    short_rows::ShortRows,
};

const MAX_ASSETS: usize = 200_000;

#[derive(Debug, Default)]
pub struct AssetList {
    pub assets: Vec<Asset>,
    /// The headings of a table's columns that were not read.
    pub ignored_columns: Vec<String>,
}

/// Reads a JSON array of assets, or a table with a header that has an address column.
pub fn parse_assets(bytes: &[u8]) -> Result<AssetList, String> {
    let (text, _, damaged) = encoding_rs::UTF_8.decode(bytes);
    if damaged {
        return Err("the asset list is not UTF-8; save it as \"CSV UTF-8\"".into());
    }
    let list = if text.trim_start().starts_with('[') {
        let assets = serde_json::from_str(&text).map_err(|error| format!("the asset list is not valid: {error}"))?;
        AssetList { assets, ignored_columns: Vec::new() }
    } else {
        read_table(&text)?
    };
    if list.assets.len() > MAX_ASSETS {
        return Err(format!("an asset list may have {MAX_ASSETS} entries"));
    }
    Ok(list)
}

fn read_table(text: &str) -> Result<AssetList, String> {
    let Table { header, rows } = Table::find(text, MAX_ASSETS + 1, is_header, |cell| parse_range(cell).is_ok())
        .map_err(|problem| format!("in the asset list, {problem}"))?
        .ok_or("the asset list needs a header with a column named address, ip or range")?;
    let at = |row: &Row, problem: String| format!("line {} of the asset list: {problem}", line_of(row));
    let columns = Columns::of(&header).map_err(|problem| at(&header, problem))?;
    let short_rows = ShortRows::of(&header, &columns, &rows);
    let mut assets = Vec::new();
    for row in &rows {
        short_rows.check(row).map_err(|problem| at(row, problem))?;
        let reader = RowReader { header: &header, columns: &columns, row };
        assets.extend(reader.assets().map_err(|problem| at(row, problem))?);
        if assets.len() > MAX_ASSETS {
            break;
        }
    }
    Ok(AssetList { assets, ignored_columns: columns.ignored })
}

struct RowReader<'a> {
    header: &'a Row,
    columns: &'a Columns,
    row: &'a Row,
}

impl RowReader<'_> {
    /// One for each of the row's ranges.
    fn assets(&self) -> Result<Vec<Asset>, String> {
        if self.row.iter().skip(self.columns.width).any(|cell| !cell.is_empty()) {
            return Err("it has more cells than the header; put quotes around any cell that holds the delimiter".into());
        }
        let ranges = self.ranges()?;
        let site = self.values(&self.columns.site, cells::site)?.into_iter().flatten().next();
        let name = self.values(&self.columns.name, cells::text)?.into_iter().next().unwrap_or_default();
        let owner = self.values(&self.columns.owner, cells::text)?.into_iter().next().unwrap_or_default();
        let criticalities = self.values(&self.columns.criticality, cells::criticality)?;
        let criticality = criticalities.into_iter().max().unwrap_or_default();
        let protected = self.values(&self.columns.protected, cells::yes_or_no)?.contains(&true);
        let asset = |range| Asset { range, site, name: name.clone(), owner: owner.clone(), criticality, protected };
        Ok(ranges.into_iter().map(asset).collect())
    }

    fn ranges(&self) -> Result<Vec<IpNet>, String> {
        for columns in &self.columns.addresses {
            let ranges = self.values(columns, cells::ranges)?.concat();
            if !ranges.is_empty() {
                return Ok(ranges);
            }
        }
        Err("it has no address".into())
    }

    /// Of the cells in these columns that are not empty.
    fn values<T>(&self, columns: &[usize], parse: fn(&str) -> Result<T, String>) -> Result<Vec<T>, String> {
        let mut values = Vec::new();
        for &column in columns {
            let Some(cell) = self.row.get(column).filter(|cell| !cell.is_empty()) else { continue };
            let heading = &self.header[column];
            values.push(parse(cell).map_err(|problem| format!("{heading:.80} is \"{cell:.80}\": {problem}"))?);
        }
        Ok(values)
    }
}
