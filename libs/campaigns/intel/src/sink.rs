//! Collects the indicators of one source, and keeps once each context that they share.

use foldhash::{HashMap, HashSet};
use spoor_records::Time;

use crate::{
    error::MAX_INDICATORS,
    index::{Context, Indicator, Indicators},
    observable::Target,
};

const MAX_NAMES: usize = 8;
const MAX_NAME_BYTES: usize = 200;

pub(crate) struct Sink {
    /// Indicators that are not valid yet are left out, until a later load.
    pub now: Time,
    pub usual_confidence: u8,
    indicators: Vec<Indicator>,
    contexts: HashMap<Context, u32>,
}

impl Sink {
    pub fn new(now: Time, usual_confidence: u8) -> Self {
        Self { now, usual_confidence, indicators: Vec::new(), contexts: HashMap::default() }
    }

    pub fn count(&self) -> usize {
        self.indicators.len()
    }

    pub fn context(&mut self, mut context: Context) -> u32 {
        for names in [&mut context.actors, &mut context.threats] {
            names.iter_mut().for_each(|name| name.truncate(name.floor_char_boundary(MAX_NAME_BYTES)));
            names.sort();
            names.dedup();
            names.truncate(MAX_NAMES);
        }
        let next = self.contexts.len() as u32;
        *self.contexts.entry(context).or_insert(next)
    }

    /// Takes back all but the first so many.
    pub fn truncate(&mut self, count: usize) {
        self.indicators.truncate(count);
    }

    pub fn remove(&mut self, place: usize) {
        self.indicators.remove(place);
    }

    /// Adds the indicators of an earlier load whose targets this one lacks.
    pub fn keep(&mut self, earlier: &Indicators) {
        let known: HashSet<_> = self.indicators.iter().map(|new| (&new.observable, new.port)).collect();
        let missing: Vec<_> =
            earlier.sorted.iter().filter(|old| !known.contains(&(&old.observable, old.port))).collect();
        for old in missing {
            let context = self.context(earlier.context(old).clone());
            self.indicators.push(Indicator { context, ..old.clone() });
        }
    }

    pub fn is_full(&self) -> bool {
        self.indicators.len() > MAX_INDICATORS
    }

    pub fn push(&mut self, (observable, port): Target, expires: Option<Time>, confidence: u8, context: u32) {
        self.indicators.push(Indicator { observable, port, expires, confidence, context });
    }

    pub fn finish(self) -> Indicators {
        let mut contexts: Vec<_> = self.contexts.into_iter().collect();
        contexts.sort_unstable_by_key(|(_, number)| *number);
        Indicators::new(self.indicators, contexts.into_iter().map(|(context, _)| context).collect())
    }
}
