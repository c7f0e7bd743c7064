//! A domain's templates and options in a form that outlives the process.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use spoor_records::Time;

use super::{Protocol, domain::Domain, sets::SetDecoder, template::Definition};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedDomain {
    pub site: u16,
    pub address: IpAddr,
    pub protocol: Protocol,
    pub domain: u32,
    templates: Vec<SavedTemplate>,
    rates: Vec<(Option<u64>, u32)>,
    boot: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct SavedTemplate {
    id: u16,
    port: u16,
    time: Time,
    definition: Definition,
}

impl SavedDomain {
    /// Names the domain, in the characters that a NATS key allows.
    pub fn key(&self) -> String {
        let address = self.address.to_string().replace([':', '.'], "-");
        format!("domain.{}.{address}.{:?}.{}", self.site, self.protocol, self.domain)
    }

    pub(super) fn of(site: u16, address: IpAddr, protocol: Protocol, id: u32, domain: &Domain) -> Self {
        let templates = domain.templates.0.iter().flat_map(|(id, known)| {
            known.iter().map(|one| SavedTemplate {
                id: *id,
                port: one.port,
                time: one.time,
                definition: one.template.definition.clone(),
            })
        });
        let by_sampler = domain.samplers.iter().map(|(id, rate)| (Some(*id), *rate));
        let rates = by_sampler.chain(domain.rate.map(|rate| (None, rate))).collect();
        Self { site, address, protocol, domain: id, templates: templates.collect(), rates, boot: domain.boot }
    }

    /// What the domain has heard more recently for itself stays.
    pub(super) fn merge_into(&self, open: &mut SetDecoder) {
        let unsaved = open.domain.unsaved;
        for (sampler, rate) in &self.rates {
            let known = sampler.map_or(open.domain.rate.is_some(), |id| open.domain.samplers.contains_key(&id));
            open.note_options(*sampler, (!known).then_some(*rate), None);
        }
        open.note_options(None, None, self.boot.max(open.domain.boot));
        let mut changed = Vec::new();
        for SavedTemplate { id, port, time, definition } in &self.templates {
            let mut known = open.domain.templates.0.get(id).into_iter().flatten();
            if !known.any(|own| own.port == *port && own.time >= *time)
                && open.domain.define(self.protocol, *id, *port, *time, definition.clone(), &mut open.ledger)
            {
                changed.push(*id);
            }
        }
        // Writing back what was just read would echo between replicas for ever.
        open.domain.unsaved = unsaved;
        open.retry(changed);
    }
}
