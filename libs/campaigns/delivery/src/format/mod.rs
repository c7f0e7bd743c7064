//! The formats in which an alert is written, one in each file.

mod cef;
mod fields;
mod key_value;
mod leef;
mod ocsf;
mod technique;

use spoor_alerts::Alert;
use spoor_settings::Format;

/// One line, whatever the alert's text holds.
pub fn render(alert: &Alert, format: Format) -> String {
    match format {
        Format::Json => serde_json::to_string(alert).unwrap_or_else(|error| unreachable!("plain data: {error}")),
        Format::Cef => cef::render(alert),
        Format::Leef => leef::render(alert),
        Format::Ocsf => ocsf::render(alert).to_string(),
    }
}
