//! The values in an asset table, as people and spreadsheets write them.

use std::net::Ipv4Addr;

use ipnet::{IpNet, Ipv4Subnets};
use spoor_files::heading_key;
use spoor_settings::{Criticality, parse_range};

const MAX_RANGES_IN_CELL: usize = 256;
/// Spreadsheets write a checkbox in their own language.
const YES: &str = "yes y true t 1 x on protected ✓ ✔ ✔️ ☑ ✅ ja j wahr oui vrai si sí verdadero";
const NO: &str = "no n false f 0 off unprotected notprotected none null n/a - – — ☐ nein nee falsch non faux falso";

pub(super) fn text(cell: &str) -> Result<String, String> {
    Ok(format!("{cell:.200}"))
}

/// A cell may list several addresses, ranges, and spans such as `10.0.0.10-10.0.0.20`.
pub(super) fn ranges(cell: &str) -> Result<Vec<IpNet>, String> {
    let cell = cell.replace('–', "-").replace(" - ", "-");
    let mut ranges = Vec::new();
    for part in cell.split(|character: char| character.is_whitespace() || matches!(character, ',' | ';')) {
        if let Some(span) = span(part) {
            ranges.extend(span.map(IpNet::V4));
        } else if !part.is_empty() {
            ranges.push(parse_range(part)?);
        }
        if ranges.len() > MAX_RANGES_IN_CELL {
            return Err(format!("a cell may hold {MAX_RANGES_IN_CELL} addresses or ranges"));
        }
    }
    Ok(ranges)
}

fn span(text: &str) -> Option<Ipv4Subnets> {
    let (first, last) = text.split_once('-')?;
    let (first, last): (Ipv4Addr, Ipv4Addr) = (first.parse().ok()?, last.parse().ok()?);
    (first <= last).then(|| Ipv4Subnets::new(first, last, 0))
}

/// `None` is every site.
pub(super) fn site(cell: &str) -> Result<Option<u16>, String> {
    if matches!(cell.to_lowercase().as_str(), "all" | "any" | "*" | "-") {
        return Ok(None);
    }
    match without_zero_decimals(cell).parse() {
        Ok(site) => Ok(Some(site)),
        Err(_) => Err("expected the number that the site's flows carry; rename a column of places".into()),
    }
}

pub(super) fn criticality(cell: &str) -> Result<Criticality, String> {
    Ok(match heading_key(cell).as_str() {
        "low" | "verylow" | "minor" => Criticality::Low,
        "normal" | "medium" | "med" | "moderate" | "standard" | "unknown" | "na" | "" => Criticality::Normal,
        "high" | "major" => Criticality::High,
        "critical" | "crit" | "veryhigh" | "missioncritical" | "businesscritical" => Criticality::Critical,
        // Some scales count up and others down, so a number says nothing.
        _ => return Err("expected low, normal, high or critical".into()),
    })
}

pub(super) fn yes_or_no(cell: &str) -> Result<bool, String> {
    let word = without_zero_decimals(cell).to_lowercase().replace(' ', "");
    for (words, meaning) in [(YES, true), (NO, false)] {
        if words.split(' ').any(|known| known == word) {
            return Ok(meaning);
        }
    }
    Err("expected yes or no".into())
}

/// A spreadsheet may write 1 as `1.00` or `1,0`.
fn without_zero_decimals(cell: &str) -> &str {
    match cell.split_once(['.', ',']) {
        Some((whole, "" | "0" | "00")) => whole,
        _ => cell,
    }
}
