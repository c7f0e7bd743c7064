//! What one observation domain of one exporter has defined, and the data that waits for a definition.

use foldhash::HashMap;
use spoor_records::Time;

use super::{
    Protocol,
    budget::{Budgets, Held},
    clock::Uptime,
    health::ExporterHealth,
    record::Timing,
    sequence::{MAX_PORTS, Sequences},
    template::{Definition, Template},
};

/// Some Cisco devices repeat their templates only every 30 minutes.
const WAIT_SECONDS: i64 = 35 * 60;
/// A port's definition that has not been repeated for this long, while another port's has, is left from a restart.
const STALE_SECONDS: i64 = 3600;
const WAITING_OVERHEAD_BYTES: usize = 256;
pub const DOMAIN_BYTES: usize = 1024;
pub const SAMPLER_BYTES: usize = 64;

/// A template, as one source port defined it.
pub struct Defined {
    pub port: u16,
    pub time: Time,
    pub template: Template,
}

pub struct WaitingSet {
    pub port: u16,
    pub received: Time,
    pub timing: Timing,
    pub body: Vec<u8>,
}

#[derive(Default)]
pub struct Templates(pub HashMap<u16, Vec<Defined>>);

impl Templates {
    /// The port's own template, or else the one that all ports agree on.
    #[inline]
    pub fn find(&self, id: u16, port: u16) -> Option<&Template> {
        let known = self.0.get(&id)?;
        let agreed = || {
            known
                .first()
                .filter(|first| known.iter().all(|other| other.template.definition == first.template.definition))
        };
        known.iter().find(|defined| defined.port == port).or_else(agreed).map(|defined| &defined.template)
    }
}

#[derive(Default)]
pub struct Domain {
    pub sensor: u32,
    pub templates: Templates,
    pub waiting: HashMap<u16, Vec<WaitingSet>>,
    pub samplers: HashMap<u64, u32>,
    pub rate: Option<u32>,
    pub boot: Option<Time>,
    pub uptime: Option<Uptime>,
    pub sequences: Sequences,
    pub unsaved: bool,
}

/// The counters and limits that every change to a domain answers to.
pub struct Ledger<'a> {
    pub health: &'a mut ExporterHealth,
    pub budgets: &'a mut Budgets,
    pub held: &'a mut Held,
}

impl Ledger<'_> {
    pub fn take_for_templates(&mut self, bytes: usize) -> bool {
        let taken = self.budgets.templates.take(&mut self.held.templates, bytes);
        self.health.refused_templates += u64::from(!taken);
        taken
    }

    fn release_template(&mut self, defined: &Defined) {
        self.budgets.templates.give_back(&mut self.held.templates, defined.template.memory());
    }

    pub fn release_waiting(&mut self, set: &WaitingSet) {
        self.budgets.waiting.give_back(&mut self.held.waiting, set.body.len() + WAITING_OVERHEAD_BYTES);
        self.health.waiting_sets -= 1;
    }
}

impl Domain {
    /// The last definition of an id wins, whichever kind it is. Returns whether anything changed.
    pub fn define(
        &mut self,
        protocol: Protocol,
        id: u16,
        port: u16,
        time: Time,
        definition: Definition,
        ledger: &mut Ledger,
    ) -> bool {
        let mut known = self.templates.0.remove(&id).unwrap_or_default();
        let own = known.iter_mut().find(|defined| defined.port == port);
        let mut changed = false;
        if let Some(own) = own.filter(|own| own.template.definition == definition) {
            own.time = own.time.max(time);
        } else if let Some(template) = Template::compile(protocol, definition) {
            let differs = |defined: &Defined| defined.template.definition != template.definition;
            ledger.health.conflicting_templates += u64::from(known.iter().any(differs));
            // A new port that repeats a known layout is not worth a write to the store.
            self.unsaved |= known.is_empty() || known.iter().any(differs);
            for replaced in known.extract_if(.., |defined| defined.port == port) {
                ledger.release_template(&replaced);
            }
            if known.len() == MAX_PORTS {
                known.sort_by_key(|defined| defined.time);
                ledger.release_template(&known.remove(0));
            }
            if ledger.take_for_templates(template.memory()) {
                known.reserve_exact(1);
                known.push(Defined { port, time, template });
            }
            changed = true;
        }
        for stale in known.extract_if(.., |defined| defined.time.plus_seconds(STALE_SECONDS) < time) {
            ledger.release_template(&stale);
            (changed, self.unsaved) = (true, true);
        }
        if !known.is_empty() {
            self.templates.0.insert(id, known);
        }
        changed
    }

    pub fn note_rate(&mut self, sampler: Option<u64>, rate: u32, ledger: &mut Ledger) {
        let earlier = match sampler {
            None => self.rate.replace(rate),
            Some(id) if self.samplers.contains_key(&id) || ledger.take_for_templates(SAMPLER_BYTES) => {
                self.samplers.insert(id, rate)
            }
            Some(_) => return,
        };
        self.unsaved |= earlier != Some(rate);
    }

    pub fn hold(&mut self, id: u16, set: WaitingSet, ledger: &mut Ledger) {
        if ledger.budgets.waiting.take(&mut ledger.held.waiting, set.body.len() + WAITING_OVERHEAD_BYTES) {
            ledger.health.waiting_sets += 1;
            self.waiting.entry(id).or_default().push(set);
        } else {
            ledger.health.expired_sets += 1;
        }
    }

    pub fn expire(&mut self, now: Time, everything: bool, ledger: &mut Ledger) {
        self.waiting.retain(|_, sets| {
            for set in sets.extract_if(.., |set| everything || set.received.plus_seconds(WAIT_SECONDS) < now) {
                ledger.release_waiting(&set);
                ledger.health.expired_sets += 1;
            }
            !sets.is_empty()
        });
    }
}
