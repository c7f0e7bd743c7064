//! Lenient, bounded access to outside JSON.

use serde_json::Value;

const MAX_TEXT_BYTES: usize = 256;
/// Of any one list. A report with more is scored on the first.
pub(super) const MAX_ITEMS: usize = 2048;

pub(super) fn bounded(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned()
}

pub(super) fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty()).map(bounded)
}

pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().take(MAX_ITEMS)
}

pub(super) fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten().take(MAX_ITEMS)
}

pub(super) fn texts(value: &Value) -> Vec<String> {
    items(value).filter_map(text).collect()
}

/// Also one that a data frame wrote as `12.0` or `"12"`.
pub(super) fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number| number.is_finite() && *number >= 0.0)
}

pub(super) fn whole(value: &Value) -> Option<u64> {
    number(value).map(|number| number as u64)
}

/// Seconds or milliseconds since 1970, or a date in UTC. Zero is what linkers write for "none".
pub(super) fn moment(value: &Value) -> Option<i64> {
    let written = || {
        let text = value.as_str()?;
        let civil = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
        Some(text.parse::<jiff::Timestamp>().ok().or_else(civil)?.as_second())
    };
    let seconds = number(value).map(|count| if count > 1e11 { count / 1e3 } else { count } as i64).or_else(written)?;
    (1..=i64::from(u32::MAX)).contains(&seconds).then_some(seconds)
}
