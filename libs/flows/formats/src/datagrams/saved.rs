//! A domain's templates and options in a form that outlives the process.
//!
//! This is JSON in the NATS bucket and in the forwarder's spool, and replicas of two releases read each other's during
//! a rollout. So a field is never renamed or removed, and a new one needs `#[serde(default)]`, since readers pass over
//! fields that they do not know. Any other change needs a new [`FORMAT`], and a key that does not begin with `domain.`,
//! since 0.1.0 reads all of those and checks no format.

use std::net::IpAddr;

use serde::{Deserialize, Deserializer, Serialize, de::Error};
use spoor_records::Time;

use super::{Protocol, domain::Domain, sets::SetDecoder, template::Definition};

const FORMAT: u32 = 1;
const CLOCK_TOLERANCE_SECONDS: i64 = 600;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedDomain {
    #[serde(default = "unnumbered_format", deserialize_with = "readable_format")]
    format: u32,
    pub site: u16,
    pub address: IpAddr,
    pub protocol: Protocol,
    pub domain: u32,
    templates: Vec<SavedTemplate>,
    /// Each sampler's rate. The domain's own has no sampler.
    rates: Vec<(Option<u64>, u32)>,
    boot: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct SavedTemplate {
    id: u16,
    port: u16,
    time: Time,
    definition: SavedDefinition,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct SavedDefinition {
    options: bool,
    foreign_scopes: u16,
    /// The field specifiers, as the exporter sent them.
    fields: Vec<u8>,
}

/// 0.1.0 wrote format 1 without its number.
fn unnumbered_format() -> u32 {
    1
}

fn readable_format<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        FORMAT => Ok(FORMAT),
        other => Err(D::Error::custom(format_args!(
            "the saved templates have format {other}, and this Spoor reads format {FORMAT}; upgrade Spoor"
        ))),
    }
}

impl SavedDomain {
    /// Names the domain, in the characters that a NATS key allows.
    pub fn key(&self) -> String {
        let address = self.address.to_string().replace([':', '.'], "-");
        let protocol = match self.protocol {
            Protocol::Netflow5 => "Netflow5",
            Protocol::Netflow9 => "Netflow9",
            Protocol::Ipfix => "Ipfix",
            Protocol::Sflow5 => "Sflow5",
        };
        format!("domain.{}.{address}.{protocol}.{}", self.site, self.domain)
    }

    pub(super) fn of(site: u16, address: IpAddr, protocol: Protocol, id: u32, domain: &Domain) -> Self {
        let mut templates = Vec::new();
        for (&id, by_port) in &domain.templates.0 {
            for defined in by_port {
                let Definition { options, foreign_scopes, fields } = defined.template.definition.clone();
                let definition = SavedDefinition { options, foreign_scopes, fields };
                templates.push(SavedTemplate { id, port: defined.port, time: defined.time, definition });
            }
        }
        let mut rates: Vec<_> = domain.samplers.iter().map(|(sampler, rate)| (Some(*sampler), *rate)).collect();
        if let Some(rate) = domain.rate {
            rates.push((None, rate));
        }
        Self { format: FORMAT, site, address, protocol, domain: id, templates, rates, boot: domain.boot }
    }

    /// What the domain has heard more recently for itself stays.
    pub(super) fn merge_into(&self, open: &mut SetDecoder) {
        let unsaved = open.domain.unsaved;
        for &(sampler, rate) in &self.rates {
            let is_known = match sampler {
                Some(id) => open.domain.samplers.contains_key(&id),
                None => open.domain.rate.is_some(),
            };
            if !is_known {
                open.note_options(sampler, Some(rate), None);
            }
        }
        open.note_options(None, None, self.boot.max(open.domain.boot));
        let mut changed = Vec::new();
        for saved in &self.templates {
            let mut known = open.domain.templates.0.get(&saved.id).into_iter().flatten();
            // A template that was saved by a clock that was ahead would otherwise outrank every later one.
            let is_misdated = saved.time > open.received.plus_seconds(CLOCK_TOLERANCE_SECONDS);
            if known.any(|own| own.port == saved.port && (own.time >= saved.time || is_misdated)) {
                continue;
            }
            let SavedDefinition { options, foreign_scopes, fields } = saved.definition.clone();
            let definition = Definition { options, foreign_scopes, fields };
            if open.domain.define(self.protocol, saved.id, saved.port, saved.time, definition, &mut open.ledger) {
                changed.push(saved.id);
            }
        }
        // Writing back what was just read would echo between replicas for ever.
        open.domain.unsaved = unsaved;
        open.retry(changed);
    }
}
