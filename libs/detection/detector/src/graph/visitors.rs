//! Who came from outside and was answered. Threat intelligence is matched against them; the model never sees them.

use std::mem;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use spoor_records::Host;

use crate::{clock::Millis, conversations::Conversation};

const GENERATION: usize = 50_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Visitor {
    pub address: std::net::IpAddr,
    pub server: Host,
    pub proto: u8,
    pub port: u16,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Visits {
    pub first: Millis,
    pub last: Millis,
    pub count: u32,
}

/// Two generations, so that those who stayed away longest are forgotten first.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Visitors([HashMap<Visitor, Visits>; 2]);

impl Visitors {
    pub fn note(&mut self, server: Host, conversation: &Conversation, now: Millis) {
        let [current, previous] = &mut self.0;
        if current.len() >= GENERATION {
            *previous = mem::take(current);
        }
        let visitor =
            Visitor { address: conversation.client, server, proto: conversation.proto, port: conversation.port };
        let earlier = || previous.remove(&visitor).unwrap_or(Visits { first: now, last: now, count: 0 });
        let visits = current.entry(visitor).or_insert_with(earlier);
        (visits.last, visits.count) = (now, visits.count.saturating_add(1));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Visitor, &Visits)> {
        self.0.iter().flatten()
    }
}
