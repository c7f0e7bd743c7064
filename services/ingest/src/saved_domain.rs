//! The stored form of one exporter domain's templates, in the key-value bucket and in a forwarder's spool.
//!
//! It is JSON with a field `format`. Adding an optional field keeps the format, and any other change raises it.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use spoor_formats::datagrams::SavedDomain;

const FORMAT: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum UnreadableDomain {
    #[error("a newer release of Spoor saved these templates, in format {0}, and this one reads format {FORMAT}")]
    Newer(u32),
    #[error("the saved templates are damaged: {0}")]
    Damaged(#[from] serde_json::Error),
}

#[derive(Deserialize)]
struct Head {
    /// Spoor 0.1.0 wrote format 1, and did not say so.
    format: Option<u32>,
}

#[derive(Serialize)]
pub struct Versioned<'a> {
    format: u32,
    #[serde(flatten)]
    domain: &'a SavedDomain,
}

pub fn versioned(domain: &SavedDomain) -> Versioned<'_> {
    Versioned { format: FORMAT, domain }
}

pub fn from_value(json: &Value) -> Result<SavedDomain, UnreadableDomain> {
    match Head::deserialize(json)?.format {
        Some(format) if format > FORMAT => Err(UnreadableDomain::Newer(format)),
        _ => Ok(SavedDomain::deserialize(json)?),
    }
}

pub fn from_slice(json: &[u8]) -> Result<SavedDomain, UnreadableDomain> {
    from_value(&serde_json::from_slice(json)?)
}

#[cfg(test)]
mod tests {
    use spoor_formats::datagrams::{Arrival, Decoder, DecoderOptions, IpfixEncoder};

    use super::*;
    use crate::sample;

    const KEY: &str = "domain.0.127-0-0-1.Ipfix.1397772114";

    /// Takes the templates through a decoder, and compares what it saves with what 0.1.0 did.
    fn assert_opens_whole(mut original: Value) {
        let mut decoder = Decoder::new(DecoderOptions::default());
        let saved_at = original["templates"][0]["time"].as_str().unwrap().parse().unwrap();
        decoder.restore(&from_value(&original).unwrap(), saved_at, &mut Vec::new());
        // A decoder saves only the exporters that it has heard itself. This datagram holds no template.
        let arrival = Arrival { from: ([127, 0, 0, 1], 2055).into(), time: saved_at, site: None };
        decoder.decode(&IpfixEncoder::default().end_mark(), arrival, &mut Vec::new());
        let [domain] = decoder.save(true).try_into().unwrap();
        assert_eq!(domain.key(), KEY);
        let mut written = serde_json::to_value(versioned(&domain)).unwrap();
        assert_eq!(from_value(&written).unwrap(), domain);
        for saved in [&mut original, &mut written] {
            saved["templates"].as_array_mut().unwrap().sort_by_key(|template| template["id"].as_u64());
        }
        original["format"] = FORMAT.into();
        assert_eq!(written, original);
    }

    #[test]
    fn the_templates_of_the_first_release_open_whole() {
        assert_opens_whole(serde_json::from_slice(&sample::bucket_value(KEY)).unwrap());
        let spooled = std::fs::read(sample::path("forwarder/spool/templates.json")).unwrap();
        assert_opens_whole(serde_json::from_slice::<Value>(&spooled).unwrap()[KEY].take());
    }

    #[test]
    fn a_newer_format_is_told_from_damage() {
        assert!(matches!(from_slice(br#"{"format": 99, "site": "other"}"#), Err(UnreadableDomain::Newer(99))));
        assert!(matches!(from_slice(br#"{"format": 1, "site": "other"}"#), Err(UnreadableDomain::Damaged(_))));
    }
}
