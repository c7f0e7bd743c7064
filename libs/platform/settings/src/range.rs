//! Address ranges as people write them.

use ipnet::IpNet;
use serde::{Deserialize, Deserializer, de::Error};

/// A range in CIDR form, or one address as a range of one.
pub fn parse_range(text: &str) -> Result<IpNet, String> {
    let address = text.parse::<std::net::IpAddr>().map(|address| address.to_canonical().into());
    address.or_else(|_| text.parse()).map_err(|_| "expected an address, or a range such as 10.0.0.0/8".to_owned())
}

/// The ranges of RFC 1918, and IPv6's unique local one.
pub fn private_ranges() -> Vec<IpNet> {
    let ranges = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"];
    ranges.iter().filter_map(|range| range.parse().ok()).collect()
}

struct Written(IpNet);

impl<'de> Deserialize<'de> for Written {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_range(&String::deserialize(deserializer)?).map(Self).map_err(D::Error::custom)
    }
}

/// These three are [`parse_range`] for `deserialize_with`.
pub fn one<'de, D: Deserializer<'de>>(deserializer: D) -> Result<IpNet, D::Error> {
    Ok(Written::deserialize(deserializer)?.0)
}

pub fn optional<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<IpNet>, D::Error> {
    Ok(Option::<Written>::deserialize(deserializer)?.map(|range| range.0))
}

pub fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<IpNet>, D::Error> {
    Ok(Vec::<Written>::deserialize(deserializer)?.into_iter().map(|range| range.0).collect())
}

#[cfg(test)]
mod tests {
    use crate::{Asset, DetectionSettings};

    #[test]
    fn settings_take_a_bare_address() {
        let settings: DetectionSettings = serde_json::from_str(r#"{"internal": ["10.0.0.5", "fc00::/7"]}"#).unwrap();
        let asset: Asset = serde_json::from_str(r#"{"range": "10.0.0.5"}"#).unwrap();
        assert_eq!([settings.internal[0], asset.range].map(|range| range.to_string()), ["10.0.0.5/32"; 2]);
    }
}
